//! Previews upgrades with `permadiff helm`, and then makes each one with the real Helm 3 or 4.

#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

/// Makes a test for each Helm out of a story that takes a `Stage`.
macro_rules! with_each_helm {
    ($($story:ident),+ $(,)?) => {$(
        mod $story {
            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs a cluster: run scripts/test"]
            async fn helm_3() {
                super::$story(crate::stage::Stage::new("helm3").await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs a cluster: run scripts/test"]
            async fn helm_4() {
                super::$story(crate::stage::Stage::new("helm").await).await;
            }
        }
    )+};
}

mod failures;
mod invocation;
mod restarts;
#[allow(dead_code, reason = "shared with the tests of the other commands")]
#[path = "../cli/support.rs"]
mod sandbox;
mod stage;
