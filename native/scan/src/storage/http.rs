//! Two things that `object_store` has no setting for: the time that an upload may take, and
//! listings with keys that it cannot name.

use std::time::Duration;

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use once_cell::sync::Lazy;
use regex::{Captures, Regex};

/// A request fails after this long without a byte. One that moves may take any time.
pub const SILENCE: Duration = Duration::from_secs(30);

/// The client cannot see an upload move, so each is given the time that it takes at this rate. A
/// connection that stops taking bytes is ended sooner, by TCP's own timeout.
const SLOWEST_BYTES_A_SECOND: usize = 8 << 10;

#[derive(Debug)]
pub struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = |options: &ClientOptions| ReqwestConnector::default().connect(options);
        // The timeout for reading starts with the request, so it would also count the upload.
        let uploads = client(&options.clone().with_read_timeout_disabled())?;
        Ok(HttpClient::new(Service { others: client(options)?, uploads }))
    }
}

#[derive(Debug)]
struct Service {
    uploads: HttpClient,
    others: HttpClient,
}

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sending = Duration::from_secs((request.body().content_length() / SLOWEST_BYTES_A_SECOND) as u64);
        if !sending.is_zero() {
            let answer = tokio::time::timeout(SILENCE + sending, self.uploads.execute(request)).await;
            return answer.map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))?;
        }
        let is_listing = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "list-type=2"));
        let response = self.others.execute(request).await?;
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let listing = with_valid_keys(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(head, listing.into()))
    }
}

/// One key with a control character, an empty part or a part of dots would fail the whole listing.
/// Each gets U+FFFD there. A hidden one is then passed over, and reading another is an error that names it.
fn with_valid_keys(listing: &str) -> String {
    static KEY: Lazy<Regex> = Lazy::new(|| Regex::new("<Key>([^<]*)</Key>").expect("it is valid"));
    static CONTROL: Lazy<Regex> = Lazy::new(|| {
        Regex::new(r"[\x00-\x1f\x7f]|&#(?:[xX]0*(?:1?[0-9a-fA-F]|7[fF])|0*(?:[12]?[0-9]|3[01]|127));")
            .expect("it is valid")
    });
    let valid = |found: &Captures| {
        let key = CONTROL.replace_all(&found[1], "\u{fffd}");
        let parts = key.strip_suffix('/').unwrap_or(&key).split('/');
        let parts: Vec<&str> =
            parts.map(|part| if matches!(part, "" | "." | "..") { "\u{fffd}" } else { part }).collect();
        format!("<Key>{}</Key>", parts.join("/"))
    };
    KEY.replace_all(listing, valid).into_owned()
}
