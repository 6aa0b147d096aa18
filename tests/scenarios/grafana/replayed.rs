//! The source suite on recordings of real servers.

use exhibit_tests::tape::Tape;

#[tokio::test]
async fn loki_answers_as_the_embedded_store_does() {
    super::check_loki(&Tape::replay("loki").await).await;
}

#[tokio::test]
async fn tempo_answers_as_the_embedded_store_does() {
    super::check_tempo(&Tape::replay("tempo").await).await;
}
