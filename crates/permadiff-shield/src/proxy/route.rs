//! What a request's path, query and `Accept` header ask for.

use http::{HeaderMap, HeaderValue, Method, Uri, header};

use super::echo::stream::Framing;
use super::wire::JSON;

/// The subresources that are read and written as the whole object.
const WHOLE_OBJECT: [&str; 3] = ["status", "resize", "ephemeralcontainers"];

/// A request for a resource. The names are spelled as in its path.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Route {
    /// `/api/v1` or `/apis/apps/v1`.
    root: String,
    plural: String,
    /// As kubectl names it: `pods`, `statefulsets.apps`.
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub subresource: Option<String>,
    pub is_watch: bool,
}

impl Route {
    /// `None` for discovery, and for subresources that are not the object, such as `log` or `scale`.
    pub fn parse(uri: &Uri) -> Option<Self> {
        let segments: Vec<&str> = uri.path().trim_matches('/').split('/').collect();
        let (group, root, rest) = match &segments[..] {
            ["api", _, rest @ ..] => (None, &segments[..2], rest),
            ["apis", group, _, rest @ ..] => (Some(group), &segments[..3], rest),
            _ => return None,
        };
        let (is_old_watch, rest) =
            rest.strip_prefix(&["watch"]).map_or((false, rest), |r| (true, r));
        let (namespace, rest) = match rest {
            ["namespaces", namespace, inner, ..] if *inner != "status" => {
                (Some(*namespace), &rest[2..])
            }
            _ => (None, rest),
        };
        let (plural, name, subresource) = match *rest {
            [plural] => (plural, None, None),
            [plural, name] => (plural, Some(name), None),
            [plural, name, sub] if WHOLE_OBJECT.contains(&sub) => (plural, Some(name), Some(sub)),
            _ => return None,
        };
        let asks_to_watch = parameter(uri, "watch")
            .is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"));
        Some(Self {
            root: format!("/{}", root.join("/")),
            plural: plural.to_owned(),
            resource: group.map_or_else(|| plural.to_owned(), |group| format!("{plural}.{group}")),
            namespace: namespace.map(str::to_owned),
            name: name.map(str::to_owned),
            subresource: subresource.map(str::to_owned),
            is_watch: is_old_watch || (asks_to_watch && name.is_none()),
        })
    }

    /// The route to one object of the same resource.
    pub fn to_object(&self, namespace: Option<&str>, name: &str) -> Self {
        let (namespace, name) = (namespace.map(str::to_owned), Some(name.to_owned()));
        Self { namespace, name, subresource: None, is_watch: false, ..self.clone() }
    }

    pub fn collection_path(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}/namespaces/{namespace}/{}", self.root, self.plural),
            None => format!("{}/{}", self.root, self.plural),
        }
    }

    pub fn object_path(&self) -> String {
        format!("{}/{}", self.collection_path(), self.name.as_deref().unwrap_or_default())
    }

    pub fn framing(&self, method: &Method) -> Framing {
        match (method, &self.name) {
            (&Method::GET, _) if self.is_watch => Framing::Watch,
            (&Method::GET | &Method::DELETE, None) => Framing::List,
            _ => Framing::Object,
        }
    }
}

pub(super) fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The path and query, with these parameters in place of any of the same name.
pub(super) fn with_parameters(uri: &Uri, parameters: &[(&str, &str)]) -> String {
    let old = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(old.filter(|(key, _)| parameters.iter().all(|(name, _)| name != key)))
        .extend_pairs(parameters)
        .finish();
    format!("{}?{query}", uri.path())
}

/// The form of JSON in which a client takes its answer.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Whole,
    /// PartialObjectMetadata, as this `Accept` header asks for it.
    Metadata(HeaderValue),
}

impl Form {
    /// `None` for a client that takes no JSON, or that wants a table to print.
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        let Some(accept) = headers.get(header::ACCEPT) else { return Some(Self::Whole) };
        let is_json = |offer: &&str| {
            matches!(offer.split(';').next(), Some(JSON | "application/*" | "*/*" | ""))
        };
        let offers: Vec<&str> = accept.to_str().ok()?.split(',').map(str::trim).collect();
        let json: Vec<&str> = offers.iter().copied().filter(is_json).collect();
        let first =
            json.first().filter(|first| first.contains("as=") == offers[0].contains("as="))?;
        match () {
            () if !first.contains("as=") => Some(Self::Whole),
            () if first.contains("as=PartialObjectMetadata") => {
                json.join(",").parse().ok().map(Self::Metadata)
            }
            () => None,
        }
    }

    pub fn header(&self) -> HeaderValue {
        match self {
            Self::Whole => HeaderValue::from_static(JSON),
            Self::Metadata(accept) => accept.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(uri: &str) -> Option<String> {
        let route = Route::parse(&uri.parse().unwrap())?;
        Some(format!(
            "{} {} {:?}",
            route.resource,
            route.object_path(),
            route.framing(&Method::GET)
        ))
    }

    #[test]
    fn a_path_names_its_resource_and_the_shape_of_its_answer() {
        for (uri, expected) in [
            ("/api/v1/pods?limit=5", "pods /api/v1/pods/ List"),
            ("/api/v1/pods?watch=1", "pods /api/v1/pods/ Watch"),
            ("/api/v1/pods?watch=False", "pods /api/v1/pods/ List"),
            ("/api/v1/watch/namespaces/a/pods/b", "pods /api/v1/namespaces/a/pods/b Watch"),
            ("/api/v1/namespaces/a/pods/b?watch=true", "pods /api/v1/namespaces/a/pods/b Object"),
            ("/api/v1/namespaces/pods", "namespaces /api/v1/namespaces/pods Object"),
            (
                "/apis/x.io/v2/namespaces/a/bs/c/status",
                "bs.x.io /apis/x.io/v2/namespaces/a/bs/c Object",
            ),
        ] {
            assert_eq!(route(uri).as_deref(), Some(expected), "{uri}");
        }
        for uri in ["/", "/apis/apps/v1", "/api/v1/namespaces/a/pods/b/log", "/openapi/v3/api/v1"] {
            assert_eq!(route(uri), None, "{uri}");
        }
    }

    #[test]
    fn json_is_asked_for_only_where_the_client_takes_it() {
        let form = |accept: &str| {
            let headers = HeaderMap::from_iter([(header::ACCEPT, accept.parse().unwrap())]);
            Form::accepted(&headers).map(|form| form.header())
        };
        let (protobuf, partial) =
            ("application/vnd.kubernetes.protobuf", ";as=PartialObjectMetadata");
        assert_eq!(form(&format!("{protobuf}, */*")).unwrap(), JSON);
        assert_eq!(
            form(&format!("{protobuf}{partial},{JSON}{partial},{JSON}")).unwrap(),
            format!("{JSON}{partial},{JSON}")
        );
        assert_eq!(form(protobuf), None);
        assert_eq!(form("application/json;as=Table;v=v1;g=meta.k8s.io,application/json"), None);
    }
}
