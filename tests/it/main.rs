//! Scenarios that go in by the front door: the real binary, with a scripted model and real forges.

mod gate;
mod layout;
mod local;
mod manual;
mod released;
mod support;
mod thread;
