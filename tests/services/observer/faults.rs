use exhibit_tests::observers::{Faults, check_under};

#[tokio::test(flavor = "multi_thread")]
async fn three_observers_lose_nothing_under_faults() {
    check_under(Faults::All { seed: 8 }, 240).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn three_observers_send_nothing_twice_without_faults() {
    assert_eq!(check_under(Faults::None, 240).await.repeats, 0);
}
