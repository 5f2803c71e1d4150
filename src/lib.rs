//! Change data capture from MySQL to Kafka.
//!
//! Each module imports only those above it in this list.

pub mod cell;

pub mod catalog;

pub mod config;

pub mod mysql;

pub mod record;

pub mod encode;
