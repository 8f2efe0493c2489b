//! Which servers are trusted.

use rcgen::{CertificateParams, IsCa, date_time_ymd};
use serde_json::json;

use crate::tls_server::{DIFF, TlsServer};

#[test]
fn a_server_that_is_its_own_authority_needs_the_right_name_and_dates() {
    type Edit = fn(&mut CertificateParams);
    let faults: [(Edit, &str); 3] = [
        (|it| it.not_after = date_time_ymd(2001, 1, 1), "expired"),
        (|it| it.not_before = date_time_ymd(4000, 1, 1), "not valid yet"),
        (|it| it.subject_alt_names.clear(), "set tls-server-name"),
    ];
    TlsServer::start().sandbox(json!({}), json!({})).run(DIFF).exits(1);
    for (edit, message) in faults {
        for is_authority in [true, false] {
            let server = TlsServer::with_certificate(|parameters| {
                edit(parameters);
                if !is_authority {
                    parameters.is_ca = IsCa::ExplicitNoCa;
                }
            });
            server.sandbox(json!({}), json!({"token": "t"})).run(DIFF).fails(message);
            assert!(server.requests().is_empty());
        }
    }
}

#[test]
fn a_server_that_only_resembles_the_authority_is_refused() {
    for is_ca in [IsCa::Ca(rcgen::BasicConstraints::Unconstrained), IsCa::ExplicitNoCa] {
        let impostor = TlsServer::with_certificate(|parameters| parameters.is_ca = is_ca);
        let sandbox = impostor.sandbox(json!({}), json!({"token": "t"}));
        sandbox.write("ca.pem", TlsServer::start().certificate);
        sandbox.run(DIFF).fails("the server's certificate is refused: it is ");
        assert!(impostor.requests().is_empty());
    }
}

#[test]
fn tls_server_name_is_the_name_that_is_checked() {
    let server = TlsServer::with_certificate(|parameters| {
        parameters.subject_alt_names = vec![rcgen::SanType::DnsName("api".try_into().unwrap())];
    });
    server.sandbox(json!({"tls-server-name": "api"}), json!({})).run(DIFF).exits(1);
    server
        .sandbox(json!({"tls-server-name": "web"}), json!({}))
        .run(DIFF)
        .fails("not valid for name");
}
