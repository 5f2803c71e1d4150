//! Turns changes into the bytes of records.
