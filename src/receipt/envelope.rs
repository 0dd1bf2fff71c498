//! The DSSE envelope around a statement, as one line of JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::key::{PublicKey, SigningKey};
use super::statement::{PREDICATE_TYPE, STATEMENT_TYPE, Statement};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    #[serde(default)]
    keyid: String,
    sig: String,
}

impl Envelope {
    fn new(payload_type: &str, payload: &[u8], key: &PublicKey, signature: &[u8]) -> Self {
        let signatures = vec![Signature { keyid: key.id(), sig: BASE64_STANDARD.encode(signature) }];
        Self { payload_type: payload_type.into(), payload: BASE64_STANDARD.encode(payload), signatures }
    }

    fn line(&self) -> String {
        serde_json::to_string(self).expect("strings can be serialised")
    }
}

/// A statement whose signature has been checked.
#[derive(Debug, Serialize)]
pub(crate) struct Receipt {
    /// The id of the key that signed it.
    pub key: String,
    pub statement: Statement,
}

/// Why a line of a note does not count.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "fault", content = "detail", rename_all = "snake_case")]
pub(crate) enum ReceiptFault {
    NoEnvelope,
    /// The envelope names a key that is not pinned, by this id.
    OtherKey(String),
    BadSignature,
    /// The signature holds, and the bytes around it are not those that we write.
    Rewritten,
    /// The payload, the statement or the predicate has this unknown type.
    OtherType(String),
    BadStatement,
    /// A sound receipt, in the note of a commit that it is not about.
    OtherSubject,
    /// The whole note has this many bytes, and is not read.
    TooLarge(usize),
}

pub(crate) fn sign(statement: &Statement, key: &SigningKey) -> String {
    wrap(PAYLOAD_TYPE, json!(statement).to_string().as_bytes(), key)
}

fn wrap(payload_type: &str, payload: &[u8], key: &SigningKey) -> String {
    Envelope::new(payload_type, payload, &key.public(), &key.sign(&signed_bytes(payload_type, payload))).line()
}

/// DSSE signs only the payload and its type. We also hold the line to the form that `sign` gives it,
/// so that no byte of a receipt can change unnoticed.
pub(crate) fn open(line: &[u8], keys: &[PublicKey]) -> Result<Receipt, ReceiptFault> {
    let envelope: Envelope = serde_json::from_slice(line).map_err(|_| ReceiptFault::NoEnvelope)?;
    let Signature { keyid, sig } = envelope.signatures.first().ok_or(ReceiptFault::NoEnvelope)?;
    let key = keys.iter().find(|key| key.id() == *keyid).ok_or_else(|| ReceiptFault::OtherKey(short(keyid)))?;
    let decode = |text: &str| BASE64_STANDARD.decode(text).map_err(|_| ReceiptFault::BadSignature);
    let payload = decode(&envelope.payload)?;
    let signature = decode(sig)?;
    if !key.has_signed(&signed_bytes(&envelope.payload_type, &payload), &signature) {
        return Err(ReceiptFault::BadSignature);
    }
    if Envelope::new(&envelope.payload_type, &payload, key, &signature).line().as_bytes() != line {
        return Err(ReceiptFault::Rewritten);
    }
    let expect = |found: &str, known| if found == known { Ok(()) } else { Err(ReceiptFault::OtherType(short(found))) };
    expect(&envelope.payload_type, PAYLOAD_TYPE)?;
    let statement: Value = serde_json::from_slice(&payload).map_err(|_| ReceiptFault::BadStatement)?;
    expect(statement["_type"].as_str().unwrap_or_default(), STATEMENT_TYPE)?;
    expect(statement["predicateType"].as_str().unwrap_or_default(), PREDICATE_TYPE)?;
    Ok(Receipt { key: key.id(), statement: serde_json::from_value(statement).map_err(|_| ReceiptFault::BadStatement)? })
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

fn short(text: &str) -> String {
    text.chars().take(100).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signed_bytes_are_those_of_the_specifications_example() {
        let bytes = signed_bytes("http://example.com/HelloWorld", b"hello world");
        assert_eq!(bytes, b"DSSEv1 29 http://example.com/HelloWorld 11 hello world");
    }

    #[test]
    fn what_the_key_signed_for_another_purpose_is_no_receipt() {
        let key = SigningKey::from_seed(&[7; 32]);
        let fault = |kind, payload: Value| {
            open(wrap(kind, payload.to_string().as_bytes(), &key).as_bytes(), &[key.public()]).unwrap_err()
        };
        let statement = |kind, predicate| json!({ "_type": kind, "predicateType": predicate });
        let other = |kind: &str| ReceiptFault::OtherType(kind.into());

        assert_eq!(fault("text/plain", statement(STATEMENT_TYPE, PREDICATE_TYPE)), other("text/plain"));
        assert_eq!(fault(PAYLOAD_TYPE, statement("urn:old", PREDICATE_TYPE)), other("urn:old"));
        assert_eq!(fault(PAYLOAD_TYPE, statement(STATEMENT_TYPE, "urn:v2")), other("urn:v2"));
        assert_eq!(fault(PAYLOAD_TYPE, statement(STATEMENT_TYPE, PREDICATE_TYPE)), ReceiptFault::BadStatement);
    }
}
