//! Conditions, named by `if=` and `only-if=`.

use serde_json::Value;

use super::{is_filled, text};
use crate::schema::field::Condition;

pub(in crate::schema) fn condition(name: &str) -> Option<Condition> {
    Some(match name {
        "localhost_profile" => |at| at.parent["type"] == "Localhost",
        "host_network" => |at| at.root["spec"]["hostNetwork"] == true,
        "pod_has_limits" => |at| is_filled(&at.parent["limits"]),
        "no_volume_source" => |at| !has_volume_source(at.parent),

        "no_type" => |at| text(&at.parent["type"]).is_empty(),
        "rolling_update" => |at| rolls(at.parent),
        "no_parallelism" => |at| at.parent["parallelism"].is_null(),
        "generated_selector" => |at| at.root["spec"]["manualSelector"] != true,

        "has_cluster_ip" => |at| has_cluster_ip(at.parent),
        "takes_node_ports" => |at| !matches!(text(&at.root["spec"]["type"]), "" | "ClusterIP"),
        "allocates_node_ports" => |at| allocates_node_ports(&at.root["spec"]),
        "has_health_check_port" => |at| has_health_check_port(at.parent),
        "load_balancer" => |at| is_load_balancer(at.parent),
        "reachable_from_outside" => |at| is_reachable_from_outside(at.parent),
        "client_ip_affinity" => |at| at.parent["sessionAffinity"] == "ClientIP",

        "container_limits" => |at| at.parent["type"] == "Container",
        "aggregated" => {
            |at| at.parent["aggregationRule"].is_object() && !is_filled(&at.parent["rules"])
        }
        "user_or_group" => |at| matches!(text(&at.parent["kind"]), "User" | "Group"),
        "queuing" => |at| at.parent["type"] == "Queue",
        "names_device_class" => |at| is_filled(&at.parent["deviceClassName"]),
        "exact_count" => |at| counts_devices(at.parent),
        _ => return None,
    })
}

fn has_volume_source(volume: &Value) -> bool {
    volume.as_object().is_some_and(|fields| fields.values().any(Value::is_object))
}

pub(super) fn rolls(strategy: &Value) -> bool {
    matches!(text(&strategy["type"]), "" | "RollingUpdate")
}

pub(super) fn has_cluster_ip(service: &Value) -> bool {
    service["type"] != "ExternalName"
}

pub(super) fn is_load_balancer(service: &Value) -> bool {
    service["type"] == "LoadBalancer"
}

fn has_node_ports(service: &Value) -> bool {
    is_load_balancer(service) || service["type"] == "NodePort"
}

fn allocates_node_ports(service: &Value) -> bool {
    has_node_ports(service) && service["allocateLoadBalancerNodePorts"] != false
}

pub(super) fn has_health_check_port(service: &Value) -> bool {
    is_load_balancer(service) && service["externalTrafficPolicy"] == "Local"
}

fn is_reachable_from_outside(service: &Value) -> bool {
    has_node_ports(service) || (has_cluster_ip(service) && is_filled(&service["externalIPs"]))
}

fn counts_devices(request: &Value) -> bool {
    is_filled(&request["deviceClassName"])
        && matches!(text(&request["allocationMode"]), "" | "ExactCount")
}
