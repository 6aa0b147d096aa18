//! What every daemon needs: secrets, TLS, listeners, outbound HTTP and its own telemetry.
