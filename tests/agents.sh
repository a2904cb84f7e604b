#!/usr/bin/env bash
# Runs real coding agents under Outrider, against the mock model and with the network cut off.
#
#     tests/agents.sh [claude] [codex] [opencode]
#
# It needs Linux, bubblewrap and npm; Claude's adapter needs Node 22.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A packages=(
  [claude]="@agentclientprotocol/claude-agent-acp@0.101.0"
  [codex]="@agentclientprotocol/codex-acp@2.13.0 @openai/codex@0.172.0"
  [opencode]="opencode-ai@1.19.5"
)
tests=()
(($#)) || { set -- claude codex opencode; tests=(external::real::); }
arch=$(node -p process.arch)
for name; do
  folder=$PWD/target/agents/$name
  # shellcheck disable=SC2086
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$folder" \
    ${packages[$name]:?is not claude, codex or opencode}
  # The first two hold the programs that an install script would have linked.
  modules=$folder/node_modules
  PATH=$modules/opencode-linux-$arch/bin:$modules/@anthropic-ai/claude-agent-sdk-linux-$arch:$modules/.bin:$PATH
  tests+=("external::real::$name::")
done

python3 -m venv target/mcp-python
target/mcp-python/bin/pip install --quiet --disable-pip-version-check mcp==2.4.1
cargo test --locked --test it --no-run
bwrap --dev-bind / / --unshare-net \
  cargo test --locked --offline --test it -- --ignored --test-threads 2 "${tests[@]}"
