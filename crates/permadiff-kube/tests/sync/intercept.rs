//! A client that lets a test act between the requests of a sync.

use http::{Method, Request};
use kube::Client;
use kube::client::Body;

/// Forwards each request to `client`. The answer is held until `after` has finished, and lost if
/// that gives `false`. `after` gets the request's method, and whether it was a dry run.
pub fn after_each_request<F>(
    client: Client,
    after: impl Fn(Method, bool) -> F + Clone + Send + 'static,
) -> Client
where
    F: Future<Output = bool> + Send,
{
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |request: Request<Body>| {
        let (client, after) = (client.clone(), after.clone());
        async move {
            let method = request.method().clone();
            let dry_run = request.uri().query().is_some_and(|query| query.contains("dryRun"));
            let (head, body) = client.send(request).await?.into_parts();
            let body = Body::from(body.collect_bytes().await?);
            if !after(method, dry_run).await {
                return Err(tower::BoxError::from("the connection broke"));
            }
            Ok(http::Response::from_parts(head, body))
        }
    });
    Client::new(service, namespace)
}
