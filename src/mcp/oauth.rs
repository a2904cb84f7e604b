//! Signing in to a server. Its tokens are kept like keys, in a file that only the user can read.

use std::fs::File;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::loopback::{Request, respond};
use crate::catalog::OAuthClient;
use crate::config::{Paths, read_optional, write_private};
use crate::tools::blocking;

const TIME_TO_SIGN_IN: Duration = Duration::from_secs(600);
const CALLBACK: &str = "/callback";

/// Those of one address, so that a server of the same name elsewhere never gets them.
#[derive(Clone)]
pub struct Tokens(PathBuf);

impl Tokens {
    pub fn of(paths: &Paths, url: &str) -> Self {
        let name: String =
            Sha256::digest(url).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Self(paths.config.join("mcp-tokens").join(name + ".json"))
    }

    pub fn exist(&self) -> bool {
        self.0.exists()
    }

    pub fn remove(&self) -> std::io::Result<()> {
        std::fs::remove_file(&self.0)
    }

    async fn manager(&self, url: &str) -> Result<AuthorizationManager> {
        // That installs the provider of cryptography.
        crate::provider::http_client(url).await.map_err(anyhow::Error::msg)?;
        let mut manager = AuthorizationManager::new(url).await?;
        manager.set_credential_store(self.clone());
        Ok(manager)
    }

    /// It refreshes them as they expire. `None` if the user has not signed in.
    pub async fn restore(&self, url: &str) -> Result<Option<AuthorizationManager>> {
        if !self.exist() {
            return Ok(None);
        }
        let mut manager = self.manager(url).await?;
        Ok(manager.initialize_from_store().await?.then_some(manager))
    }

    /// `show` gets the address that the user must open.
    pub async fn sign_in(
        &self,
        url: &str,
        client: &OAuthClient,
        show: impl FnOnce(&str),
    ) -> Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, client.port))
            .await
            .context("cannot listen for the browser")?;
        let origin = format!("http://localhost:{}", listener.local_addr()?.port());
        let mut manager = self.manager(url).await?;
        manager.set_metadata(manager.resolve_metadata().await?.metadata);
        let request =
            AuthorizationRequest::new(format!("{origin}{CALLBACK}")).with_client_name("Outrider");
        let request =
            client.id.iter().fold(request, AuthorizationRequest::with_preregistered_client);
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        show(session.get_authorization_url());
        let called_back = async {
            loop {
                let (mut stream, _) = listener.accept().await?;
                // A browser opens connections that it never uses.
                let request =
                    tokio::time::timeout(Duration::from_secs(2), Request::read(&mut stream)).await;
                let Some(request) =
                    request.ok().and_then(Result::ok).filter(|it| it.path.starts_with(CALLBACK))
                else {
                    continue;
                };
                let outcome =
                    session.handle_callback_url(&format!("{origin}{}", request.path)).await;
                let page = if outcome.is_ok() {
                    "Outrider is signed in. You can close this page."
                } else {
                    "The sign-in failed; see the terminal."
                };
                _ = respond(stream, "200 OK", "text/plain", page).await;
                return anyhow::Ok(outcome.map(drop)?);
            }
        };
        match tokio::time::timeout(TIME_TO_SIGN_IN, called_back).await {
            Ok(outcome) => outcome,
            Err(_) => bail!("nobody signed in within {} minutes", TIME_TO_SIGN_IN.as_secs() / 60),
        }
    }

    async fn with_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
    ) -> Result<T, AuthError> {
        let file = self.0.clone();
        blocking(move || work(&file))
            .await
            .map_err(|error| AuthError::InternalError(format!("{error:#}")))
    }
}

#[async_trait::async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.with_file(|file| {
            Ok(read_optional(file)?.map(|text| serde_json::from_str(&text)).transpose()?)
        })
        .await
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.with_file(move |file| write_private(file, &serde_json::to_string(&credentials)?)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.with_file(|file| {
            Ok(file.exists().then(|| std::fs::remove_file(file)).transpose().map(drop)?)
        })
        .await
    }

    /// Two sessions must not both spend one refresh token.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        self.with_file(|file| {
            let lock = File::create(file.with_extension("lock"))?;
            lock.lock()?;
            Ok(Some(CredentialRefreshGuard::new(lock)))
        })
        .await
    }
}
