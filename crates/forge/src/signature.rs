//! The ways in which forges vouch for a webhook. Each comparison takes constant time.

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::{BadSignature, rest};

/// In the Standard Webhooks scheme, a signing token starts with this.
pub(crate) const SIGNING_PREFIX: &str = "whsec_";
/// How far the time of a signed delivery may be from ours.
const TOLERANCE_SECONDS: u64 = 300;

/// Checks `X-Hub-Signature-256`, which GitHub and Gitea send.
pub(crate) fn hub(secret: Option<&SecretString>, headers: &HeaderMap, body: &[u8]) -> Result<(), BadSignature> {
    let digits = header(headers, "x-hub-signature-256")?.strip_prefix("sha256=").ok_or(BadSignature)?;
    let mac = hmac_with(secret.ok_or(BadSignature)?.expose_secret().as_bytes())?.chain_update(body);
    mac.verify_slice(&hex::decode(digits).map_err(|_| BadSignature)?).map_err(|_| BadSignature)
}

/// Checks GitLab's proof: a signature if the secret is a signing token, and otherwise the secret itself.
pub(crate) fn gitlab(
    secret: Option<&SecretString>,
    headers: &HeaderMap,
    body: &[u8],
    now: i64,
) -> Result<(), BadSignature> {
    let secret = secret.ok_or(BadSignature)?.expose_secret();
    let Some(key) = secret.strip_prefix(SIGNING_PREFIX) else {
        let mac = hmac_with(secret.as_bytes())?;
        let sent = mac.clone().chain_update(header(headers, "x-gitlab-token")?).finalize().into_bytes();
        return mac.chain_update(secret).verify_slice(&sent).map_err(|_| BadSignature);
    };
    let id = header(headers, "webhook-id")?;
    let time = header(headers, "webhook-timestamp")?;
    let is_fresh = time.parse::<i64>().is_ok_and(|time| time.abs_diff(now) <= TOLERANCE_SECONDS);
    let key = BASE64_STANDARD.decode(key).map_err(|_| BadSignature)?;
    let mac = hmac_with(&key)?.chain_update(format!("{id}.{time}.")).chain_update(body);
    let signatures = header(headers, "webhook-signature")?.split(' ');
    let mut signatures = signatures.filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok());
    if is_fresh && signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok()) {
        Ok(())
    } else {
        Err(BadSignature)
    }
}

/// Refuses an empty key, with which anyone could sign.
fn hmac_with(key: &[u8]) -> Result<Hmac<Sha256>, BadSignature> {
    if key.is_empty() {
        return Err(BadSignature);
    }
    Hmac::new_from_slice(key).map_err(|_| BadSignature)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, BadSignature> {
    rest::header(headers, name).ok_or(BadSignature)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_the_right_hub_signature_passes() {
        let passes = |secret: Option<&str>, signature: &str| {
            let headers = headers(&[("x-hub-signature-256", signature)]);
            hub(secret.map(Into::into).as_ref(), &headers, b"Hello, World!").is_ok()
        };
        // The example in GitHub's documentation.
        let secret = Some("It's a Secret to Everybody");
        let digits = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        assert!(passes(secret, &format!("sha256={digits}")));
        for wrong in
            [&format!("sha256={}", &digits[..32]), &format!("sha256={digits}00"), digits, "sha256=", "sha256=x"]
        {
            assert!(!passes(secret, wrong), "{wrong}");
        }
        assert!(!passes(Some("another"), &format!("sha256={digits}")) && !passes(None, &format!("sha256={digits}")));
        let unkeyed = Hmac::<Sha256>::new_from_slice(b"").unwrap().chain_update("Hello, World!").finalize();
        assert!(!passes(Some(""), &format!("sha256={}", hex::encode(unkeyed.into_bytes()))));
    }

    #[test]
    fn gitlab_takes_its_secret_token_or_a_fresh_signature() {
        let token =
            |secret: &str, sent| gitlab(Some(&secret.into()), &headers(&[("x-gitlab-token", sent)]), b"", 0).is_ok();
        assert!(token("sesame", "sesame") && !token("sesame", "sesam") && !token("", ""));

        // The example of the Standard Webhooks scheme.
        let secret = format!("whsec_{}", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
        let time = 1_614_265_330;
        let signed = |signature, body: &str, now| {
            let id = ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek");
            let headers = headers(&[id, ("webhook-timestamp", "1614265330"), ("webhook-signature", signature)]);
            gitlab(Some(&secret.as_str().into()), &headers, body.as_bytes(), now).is_ok()
        };
        let signatures = "v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
        let body = r#"{"test": 2432232314}"#;
        assert!(signed(signatures, body, time + 300));
        assert!(!signed(signatures, body, time + 301) && !signed(signatures, body, time - 301));
        assert!(!signed(signatures, "{}", time) && !signed("v1,b2xk", body, time));
        assert!(!token(&secret, &secret), "a signing token is never sent as it is");
    }
}
