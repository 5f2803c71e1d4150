//! A connector's settings, in Debezium's and Connect's vocabulary.
