//! varloc's machine IR and its passes (internal).
