package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/permadiff/permadiff/go/adapters/permadifftest"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// markedRules reads the RBAC markers, so that the test shows them to be enough.
func markedRules(t *testing.T) (rules []rbacv1.PolicyRule) {
	source, err := os.ReadFile("reconciler.go")
	check(t, err)
	marker := regexp.MustCompile(`\+kubebuilder:rbac:groups="?([^",]*)"?,resources=(\S+),verbs=(\S+)`)
	for _, match := range marker.FindAllStringSubmatch(string(source), -1) {
		rules = append(rules, rbacv1.PolicyRule{APIGroups: match[1:2], Resources: strings.Split(match[2], ";"), Verbs: strings.Split(match[3], ";")})
	}
	return rules
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	holds := func(context.Context) (bool, error) { return condition(), nil }
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, holds) != nil {
		t.Fatal("waited in vain for", what)
	}
}

// install makes the CRD, a Database, and a user with the operator's rights.
func install(t *testing.T, admin client.Client) (database *Database, user string) {
	crd, namespace := &unstructured.Unstructured{}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "example-"}}
	text, err := os.ReadFile("crd.yaml")
	check(t, err)
	check(t, yaml.Unmarshal(text, &crd.Object))
	check(t, client.IgnoreAlreadyExists(admin.Create(ctx, crd)))
	check(t, admin.Create(ctx, namespace))

	user = namespace.Name
	check(t, admin.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: user}, Rules: markedRules(t)}))
	check(t, admin.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: user},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: user},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: user}},
	}))
	database = orders(namespace.Name)
	eventually(t, "the CRD", func() bool { return admin.Create(ctx, database) == nil })
	return database, user
}

func TestTheOperatorOnARealServer(t *testing.T) {
	directory := os.Getenv("CLUSTER_DIR")
	if directory == "" {
		t.Skip("needs a cluster: run scripts/test-go")
	}
	log.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(directory, "kubeconfig"))
	check(t, err)
	admin, err := permadifftest.Connect(config, client.Options{Scheme: newScheme()})
	check(t, err)
	database, user := install(t, admin)
	key := client.ObjectKeyFromObject(database)

	limited := rest.CopyConfig(config)
	limited.Impersonate.UserName, limited.QPS = user, -1
	operator, err := newManager(limited)
	check(t, err)
	running, stop := context.WithCancel(ctx)
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- operator.Start(running) }()

	var set appsv1.StatefulSet
	editAndAwait := func(spec, reason string) {
		t.Helper()
		check(t, admin.Patch(ctx, database, client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`))))
		eventually(t, reason, func() bool { return admin.Get(ctx, key, database) == nil && syncedReason(database) == reason })
		check(t, admin.Get(ctx, key, &set))
	}
	editAndAwait(`{}`, "InSync")
	original := set.UID
	editAndAwait(`{"storage": "2Gi", "replicas": 2}`, "ReplacementNeeded")
	if *set.Spec.Replicas != 2 || set.UID != original {
		t.Errorf("before the replacement: %d replicas", *set.Spec.Replicas)
	}
	if editAndAwait(`{"allowReplace": true}`, "InSync"); set.UID == original {
		t.Error("the StatefulSet was not replaced")
	}
	stop()
	check(t, <-stopped)

	var events eventsv1.EventList
	check(t, admin.List(ctx, &events, client.InNamespace(key.Namespace)))
	if !slices.ContainsFunc(events.Items, func(event eventsv1.Event) bool {
		return event.Regarding.UID == database.UID && event.Note == "Updated StatefulSet orders: spec.replicas"
	}) {
		t.Errorf("no Event tells of the scaling: %v", events.Items)
	}

	comparer, err := newComparer()
	check(t, err)
	permadifftest.StaysQuiet(t, admin, &reconciler{admin, comparer}, reconcile.Request{NamespacedName: key})
}
