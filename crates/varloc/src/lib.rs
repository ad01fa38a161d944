//! A compiler back end for people who debug optimised code.
