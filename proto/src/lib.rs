//! The typed plans and failures that the daemons exchange over gRPC.
