package adapters_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (c *cluster) parse(format string, args ...any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	c.check(yaml.Unmarshal([]byte(fmt.Sprintf(format, args...)), &object.Object))
	return object
}

// installQuorum adds a kind whose plural cannot be guessed. Only its schema says that the order
// of zones is free.
func (c *cluster) installQuorum() {
	c.create(c.parse(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: quora.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  scope: Namespaced
  names: {kind: Quorum, plural: quora}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              zones: {type: array, items: {type: string}, x-kubernetes-list-type: set}`, c.namespace))
	c.eventually(func() bool { return c.admin.Create(ctx, c.quorum("a"), client.DryRunAll) == nil })
}

func (c *cluster) quorum(zones string) *unstructured.Unstructured {
	return c.parse(`
apiVersion: %[1]s.example.com/v1
kind: Quorum
metadata: {namespace: %[1]s, name: main}
spec: {zones: [%s]}`, c.namespace, zones)
}

func TestASetFromAMapCausesNoWrite(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		o.installQuorum()
		o.expect(permadiff.ActionCreated, o.quorum("a, b, c"))
		o.expect(permadiff.ActionUnchanged, o.quorum("c, a, b"))
		o.comparer = o.cluster.comparer()
		o.expect(permadiff.ActionUnchanged, o.quorum("b, a, c"))
		if notes := o.expect(permadiff.ActionPatched, o.quorum("b, a")).Report.Notes; len(notes) > 0 {
			o.Errorf("notes: %q", notes)
		}
	})
}

func TestWithoutTheRightToReadTheCRDAWriteSaysSo(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		o.installQuorum()
		name := metav1.ObjectMeta{Namespace: o.namespace, Name: "operator"}
		o.create(&rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{o.namespace + ".example.com"}, Resources: []string{"quora"}, Verbs: []string{"get", "create", "patch"}},
		}})
		o.create(&rbacv1.RoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name.Name}},
		})
		o.config.Impersonate.UserName = name.Name
		o.eventually(func() bool { _, err := o.sync(o.quorum("a, b")); return err == nil })

		outcome := o.expect(permadiff.ActionPatched, o.quorum("b, a"), permadiff.PublishEvents(true))
		for _, advice := range []string{"grant `get` on customresourcedefinitions", "grant `create` on events"} {
			hasAdvice := func(note string) bool { return strings.Contains(note, advice) }
			if !slices.ContainsFunc(outcome.Report.Notes, hasAdvice) || !hasAdvice(outcome.String()) {
				o.Errorf("want %q in: %s", advice, outcome)
			}
		}
	})
}
