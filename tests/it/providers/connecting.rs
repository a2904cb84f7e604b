//! Headers, bodies, keys and certificates, for gateways.

use crate::support::*;

#[test]
fn headers_a_body_and_the_kind_of_key_go_with_each_request() {
    let mock = Mock::speaking(Dialect::Anthropic, |request| match request.step() {
        0 => Reply::call("bash", json!({"command": "env"})),
        _ => Reply::text("Done."),
    });
    let mut site = Site::bare();
    let variables = [
        ("ANTHROPIC_API_KEY", "made-up"),
        ("ANTHROPIC_BASE_URL", &mock.base_url(Dialect::Anthropic)),
        ("ANTHROPIC_CUSTOM_HEADERS", "X-One: zebra\r\n\r\nX-Team: old"),
        ("TEAM", "search"),
    ];
    site.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    site.config("[providers.anthropic]\nauth = 'bearer'\nheaders = {X-Team = '${TEAM}'}\nextra_body = {thinking.display = 'omitted', service_tier = 'auto'}");
    assert_lacks(site.run(&[BYPASS, "Go"]).exits(0).outputs("main")[0], "zebra");
    let Request { headers, body, .. } = &*mock.requests()[0];
    assert_eq!(
        ["x-one", "x-team", "authorization"].map(|it| &*headers[it]),
        ["zebra", "search", "Bearer made-up"]
    );
    assert_eq!(
        (&body["thinking"], &body["service_tier"]),
        (&json!({"type": "adaptive", "display": "omitted"}), &json!("auto"))
    );
    site.config("providers.anthropic.headers.'Bad Name' = 'x'");
    assert_has(format!("{:?}", site.run(&["Go"])), "`bad name`");
}

#[test]
fn a_key_command_runs_once_and_again_when_its_key_is_refused() {
    let mock = Mock::new(|request| match (&*request.headers["authorization"], request.step()) {
        ("Bearer made-up-1", 2) => Reply::error(401, "expired", "made-up-1 has expired"),
        (_, ..3) => Reply::call("read", json!({"path": "README.md", "limit": request.step() + 1})),
        _ => Reply::text("Done."),
    });
    let site = Site::new(&mock);
    site.config(
        "providers.mock.api_key_command = 'echo >> ~/runs; echo made-up-$(wc -l < ~/runs)'",
    );
    assert_lacks(&site.run(&["Go"]).exits(0).stdout, "made-up");
    assert_eq!(site.read("../home/runs"), "\n\n");
    site.config("providers.mock.api_key_command = 'echo locked >&2; exit 4'");
    assert_has(
        &site.run(&["Go"]).exits(1).stderr,
        "key command of mock failed (it exited with 4: locked)",
    );
}

#[test]
fn a_certificate_error_names_the_variable_that_mends_it() {
    if !is_installed("openssl") {
        return;
    }
    let mut site = Site::bare();
    site.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=localhost \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE");
    let serve = "import http.server as h, ssl\n\
                 server, tls = h.HTTPServer(('127.0.0.1', 0), h.BaseHTTPRequestHandler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)\n\
                 tls.load_cert_chain('cert', 'key'); server.socket = tls.wrap_socket(server.socket, server_side=True)\n\
                 print(server.server_port, flush=True); server.serve_forever()";
    let server = Running::start(site.program("python3").args(["-c", serve]), "");
    let port = wait_for("its port", || server.so_far().stdout.trim().parse::<u16>().ok());
    site.config(&format!("model = 'lab/m'\nlimits.retries = 0\nproviders.lab.base_url = 'https://localhost:{port}/v1'"));
    assert_has(&site.run(&["Go"]).exits(1).stderr, "SSL_CERT_FILE");
    site.env.insert("SSL_CERT_FILE".into(), site.project.join("cert").display().to_string());
    assert_lacks(&site.run(&["Go"]).exits(1).stderr, "certificate");
}

#[test]
fn a_probe_sends_one_request_and_says_what_worked() {
    let mock = Mock::replying([
        Reply::call("echo", json!({"word": "ready"})),
        Reply::text("No."),
        Reply::error(401, "invalid_api_key", "no"),
    ]);
    let site = Site::new(&mock);
    site.outrider(&["doctor"]);
    assert!(mock.requests().is_empty());
    for (code, said) in [(0, "it called the tool"), (1, "it made no tool call"), (1, "wants a key")]
    {
        assert_has(&site.outrider(&["doctor", "--probe"]).exits(code).stdout, said);
    }
    assert!(mock.requests().len() == 3 && mock.requests()[0].raw.len() < 1000);
}
