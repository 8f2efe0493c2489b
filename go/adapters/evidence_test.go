package adapters_test

import (
	"context"
	"errors"
	"maps"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/ctrlruntime"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

func (c *cluster) settings(name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}, Data: data}
}

func (c *cluster) expectData(name string, want map[string]string) {
	c.Helper()
	live := c.settings(name, nil)
	c.check(c.client().Get(ctx, client.ObjectKeyFromObject(live), live))
	if !maps.Equal(live.Data, want) {
		c.Errorf("stored %v, want %v", live.Data, want)
	}
}

func TestCreateOrUpdateDoesNotClaimWhatMutateLeftInPlace(t *testing.T) {
	c := newCluster(t)
	comparer, operator := c.comparer(), c.client()
	c.check(operator.Create(ctx, c.settings("app", map[string]string{"theirs": "1"}), client.FieldOwner("someone")))
	for _, edit := range []func(*corev1.ConfigMap){
		func(object *corev1.ConfigMap) { object.Data["mine"], object.Data["dropped"] = "1", "1" },
		func(object *corev1.ConfigMap) { object.Data["mine"] = "2" },
		func(object *corev1.ConfigMap) { object.Data = map[string]string{"mine": "2"} },
	} {
		object := c.settings("app", nil)
		_, err := ctrlruntime.CreateOrUpdate(ctx, comparer, operator, object, func() error { edit(object); return nil })
		c.check(err)
	}
	c.expectData("app", map[string]string{"theirs": "1", "mine": "2"})
}

func TestASecondParentCannotTakeAChild(t *testing.T) {
	c := newCluster(t)
	comparer, operator := c.comparer(), c.client()
	syncFor := func(name string) error {
		parent, child := c.settings(name, nil), c.settings("child", map[string]string{"parent": name})
		c.create(parent)
		c.check(controllerutil.SetControllerReference(parent, child, operator.Scheme()))
		_, err := ctrlruntime.Sync(ctx, comparer, operator, child)
		return err
	}
	c.check(syncFor("first"))
	if err := syncFor("second"); !errors.Is(err, permadiff.ErrAlreadyOwned) {
		t.Errorf("got %v, want ErrAlreadyOwned", err)
	}
	c.expectData("child", map[string]string{"parent": "first"})
}

// strippingCache reads typed objects as a cache with TransformStripManagedFields does.
type strippingCache struct {
	client.Client
	serverReads *int
}

func (s strippingCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := s.Client.Get(ctx, key, object, options...)
	if _, isCached := object.(*corev1.ConfigMap); isCached {
		object.SetManagedFields(nil)
	} else {
		*s.serverReads++
	}
	return err
}

func TestACacheThatStripsManagedFieldsHidesNoRemoval(t *testing.T) {
	c := newCluster(t)
	comparer := c.comparer()
	operator := strippingCache{c.client(), new(int)}
	before, after := map[string]string{"a": "1", "debug": "on"}, map[string]string{"a": "1"}
	c.check(operator.Create(ctx, c.settings("app", before), client.FieldOwner("operator")))
	for range 3 {
		_, err := ctrlruntime.Sync(ctx, comparer, operator, c.settings("app", before))
		c.check(err)
	}
	if *operator.serverReads != 1 {
		t.Errorf("three syncs of an unchanged object read it %d times, want 1", *operator.serverReads)
	}
	_, err := ctrlruntime.Sync(ctx, comparer, operator, c.settings("app", after))
	c.check(err)
	c.expectData("app", after)
}

func TestIgnoringStringDataKeepsAGeneratedPassword(t *testing.T) {
	c := newCluster(t)
	rule := "{apiVersion: permadiff/v1, kind: Rules, rules: [{ignore: [stringData.password]}]}"
	comparer, operator := c.comparer(permadiff.Rules("rules.yaml", rule)), c.client()
	var stored corev1.Secret
	for _, generated := range []string{"first", "second"} {
		outcome, err := ctrlruntime.Sync(ctx, comparer, operator, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "login"},
			StringData: map[string]string{"password": generated, "user": generated},
		})
		c.check(err)
		c.check(outcome.Object(&stored))
	}
	if string(stored.Data["password"]) != "first" || string(stored.Data["user"]) != "second" {
		t.Errorf("stored %q", stored.Data)
	}
}
