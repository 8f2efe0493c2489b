// Package tools runs permadiff's exports through the libraries of Argo CD and Flux, on a real
// control plane. It is a module of its own, so that the Go package needs none of them.
package tools

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// A story is a manifest, and what a controller does to it after each write.
type story struct {
	name, manifest string
	// The controller's field manager, and its JSON patch.
	manager, patch string
	// A rule for that patch, where no profile has one.
	rule string
	// Text in the manifest, and what an edit that must still show makes of it.
	edit [2]string
}

const (
	webhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAME}
webhooks:
- name: check.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 5
  clientConfig: {url: "https://127.0.0.1:1/unused"}
  namespaceSelector: `
	account = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME, namespace: default}
automountServiceAccountToken: true
imagePullSecrets: [{name: own}]`
	deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, namespace: default}
spec:
  replicas: 0
  minReadySeconds: 5
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers: [{name: app, image: "app:1"}]
      tolerations: [{key: own, operator: Exists}]`
	aksExclusion = `{"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}`
)

var stories = []story{
	{
		name: "aks-appends", manifest: webhook + `{matchExpressions: [{key: team, operator: Exists}]}`,
		manager: "admissionsenforcer", edit: [2]string{"timeoutSeconds: 5", "timeoutSeconds: 6"},
		patch: `[{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": ` + aksExclusion + `}]`,
	},
	{
		name: "aks-starts-the-list", manifest: webhook + `{matchLabels: {team: shop}}`,
		manager: "admissionsenforcer", edit: [2]string{"timeoutSeconds: 5", "timeoutSeconds: 6"},
		patch: `[{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": [` + aksExclusion + `]}]`,
	},
	{
		name: "openshift-appends", manifest: account, manager: "openshift-controller-manager", edit: [2]string{"true", "false"},
		patch: `[{"op": "add", "path": "/imagePullSecrets/-", "value": {"name": "app-dockercfg-x7k2p"}}]`,
	},
	{
		name: "openshift-prepends", manifest: account, manager: "openshift-controller-manager", edit: [2]string{"true", "false"},
		patch: `[{"op": "add", "path": "/imagePullSecrets/0", "value": {"name": "app-dockercfg-x7k2p"}}]`,
	},
	{
		name: "image-updater", manifest: deployment, manager: "updater", edit: [2]string{"Seconds: 5", "Seconds: 6"},
		patch: `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:2"}]`,
		rule:  `{match: {group: apps, name: "*-image-*"}, ignore: ["spec.template.spec.containers[name=app].image"]}`,
	},
	{
		name: "added-toleration", manifest: deployment, manager: "placer", edit: [2]string{"Seconds: 5", "Seconds: 6"},
		patch: `[{"op": "add", "path": "/spec/template/spec/tolerations/-", "value": {"key": "spot", "operator": "Exists"}}]`,
		rule:  `{match: {kind: Deployment}, ignore: ["spec.template.spec.tolerations[key=spot]"]}`,
	},
}

// A stage is a story that has been played.
type stage struct {
	client                client.Client
	desired, edited, live *unstructured.Unstructured
	// What `rules export` printed.
	export   []byte
	warnings string
}

// play applies the manifest as owner, lets the controller act, and exports for a tool.
func play(t *testing.T, s story, owner, tool string) stage {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(variable(t, "CLUSTER_DIR"), "kubeconfig"))
	check(t, err)
	cluster, err := client.New(config, client.Options{})
	check(t, err)
	manifest := strings.ReplaceAll(s.manifest, "NAME", tool+"-"+s.name)
	played := stage{client: cluster, desired: parse(t, manifest), edited: parse(t, strings.Replace(manifest, s.edit[0], s.edit[1], 1))}

	played.live = played.desired.DeepCopy()
	check(t, cluster.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(played.live), client.FieldOwner(owner)))
	patch := client.RawPatch(types.JSONPatchType, []byte(s.patch))
	check(t, cluster.Patch(t.Context(), played.live, patch, client.FieldOwner(s.manager)))

	command := exec.Command(variable(t, "PERMADIFF_COMMAND"), "rules", "export", "--to", tool, "rules.yaml", "-f", "desired.yaml", "--live", "live.json")
	command.Dir = t.TempDir()
	live, err := json.Marshal(played.live)
	check(t, err)
	rules := "{apiVersion: permadiff/v1, kind: Rules, rules: [" + s.rule + "]}"
	for name, text := range map[string]string{"desired.yaml": manifest, "live.json": string(live), "rules.yaml": rules} {
		check(t, os.WriteFile(filepath.Join(command.Dir, name), []byte(text), 0o600))
	}
	var warnings bytes.Buffer
	command.Stderr = &warnings
	played.export, err = command.Output()
	played.warnings = warnings.String()
	t.Logf("%s%s", played.warnings, played.export)
	check(t, err)
	return played
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	check(t, yaml.Unmarshal([]byte(text), object))
	return object
}

func variable(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv(name) == "" {
		t.Fatalf("%s is not set: run scripts/test-go", name)
	}
	return os.Getenv(name)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
