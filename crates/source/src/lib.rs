//! What the programmer wrote: files, types, scopes, variables and expressions.
