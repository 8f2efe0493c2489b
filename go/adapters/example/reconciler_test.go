package main

import (
	"context"
	"strings"
	"testing"

	"github.com/permadiff/permadiff/go/adapters/permadifftest"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// These tests need no cluster.

var ctx = context.Background()

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func orders(namespace string) *Database {
	return &Database{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "orders"}, Spec: DatabaseSpec{
		Image: "postgres:17", Replicas: 1, Storage: resource.MustParse("1Gi"),
		Settings: map[string]string{"max_connections": "200", "shared_buffers": "256MB", "work_mem": "8MB"},
	}}
}

func syncedReason(database *Database) string {
	condition := meta.FindStatusCondition(database.Status.Conditions, conditionSynced)
	if condition == nil || condition.ObservedGeneration != database.Generation {
		return ""
	}
	return condition.Reason
}

// A shop has one Database in a fake cluster.
type shop struct {
	*testing.T
	cluster  *permadifftest.Client
	database *Database
	set      appsv1.StatefulSet
}

func newShop(t *testing.T, admissions ...permadifftest.Admission) *shop {
	t.Parallel()
	builder := fake.NewClientBuilder().WithScheme(newScheme()).WithStatusSubresource(&Database{})
	s := &shop{T: t, cluster: permadifftest.NewClient(builder, admissions...), database: orders("shop")}
	check(t, s.cluster.Create(ctx, s.database))
	s.converge()
	return s
}

// converge runs an operator that has just started, reads the result, and returns the writes.
func (s *shop) converge() string {
	s.Helper()
	comparer, err := newComparer()
	check(s.T, err)
	key := client.ObjectKeyFromObject(s.database)
	writes := permadifftest.Converges(s.T, s.cluster, &reconciler{s.cluster, comparer}, reconcile.Request{NamespacedName: key})
	check(s.T, s.cluster.Get(ctx, key, s.database))
	check(s.T, s.cluster.Get(ctx, key, &s.set))
	return strings.Join(writes, "\n")
}

func (s *shop) edit(change func(*DatabaseSpec)) string {
	s.Helper()
	change(&s.database.Spec)
	check(s.T, s.cluster.Update(ctx, s.database))
	return s.converge()
}

func injectSidecar(object client.Object) {
	if set, ok := object.(*appsv1.StatefulSet); ok && len(set.Spec.Template.Spec.Containers) == 1 {
		pod := &set.Spec.Template.Spec
		pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
	}
}

func TestANewSettingRestartsThePodsAndASidecarDoesNot(t *testing.T) {
	s := newShop(t, injectSidecar)
	if syncedReason(s.database) != "InSync" || !metav1.IsControlledBy(&s.set, s.database) {
		t.Errorf("status %v, owners %v", s.database.Status, s.set.OwnerReferences)
	}
	writes := s.edit(func(spec *DatabaseSpec) { delete(spec.Settings, "work_mem") })
	if !strings.Contains(writes, `StatefulSet shop/orders (spec.template.metadata.annotations["checksum/config"])`) {
		t.Errorf("wrote:\n%s", writes)
	}
}

func TestALargerVolumeWaitsWhileTheDatabaseScales(t *testing.T) {
	s := newShop(t)
	s.edit(func(spec *DatabaseSpec) { spec.Storage, spec.Replicas = resource.MustParse("2Gi"), 3 })
	if *s.set.Spec.Replicas != 3 || syncedReason(s.database) != "ReplacementNeeded" {
		t.Errorf("%d replicas, status %v", *s.set.Spec.Replicas, s.database.Status)
	}
	s.edit(func(spec *DatabaseSpec) { spec.AllowReplace = true })
	if storage := s.set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage(); storage.String() != "2Gi" || syncedReason(s.database) != "InSync" {
		t.Errorf("%s of storage, status %v", storage, s.database.Status)
	}
}

func TestAnAutoscalersCountSurvivesAnUpgrade(t *testing.T) {
	s := newShop(t)
	s.set.Spec.Replicas = ptr.To[int32](5)
	check(t, s.cluster.Update(ctx, &s.set))
	s.edit(func(spec *DatabaseSpec) { spec.Autoscaled, spec.Image = true, "postgres:18" })
	if *s.set.Spec.Replicas != 5 || s.set.Spec.Template.Spec.Containers[0].Image != "postgres:18" {
		t.Errorf("got %v", s.set.Spec)
	}
}
