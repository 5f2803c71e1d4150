//! Decodes rows to cells.
