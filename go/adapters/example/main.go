// Command example is a controller-runtime operator that writes through permadiff.
// docs/controller-runtime.md walks through it.
package main

import (
	"fmt"
	"os"

	"github.com/go-logr/logr/funcr"
	permadiff "github.com/permadiff/permadiff/go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const operatorName = "database-operator"

const rules = `
apiVersion: permadiff/v1
kind: Rules
rules:
- match: {kind: ConfigMap}
  compare: {'data["postgresql.conf"]': ini}
  reason: The order of settings means nothing.
`

func newComparer() (*permadiff.Comparer, error) {
	return permadiff.New(permadiff.FieldManager(operatorName), permadiff.Rules("main.go", rules), permadiff.PublishEvents(true))
}

func newManager(cluster *rest.Config) (manager.Manager, error) {
	comparer, err := newComparer()
	if err != nil {
		return nil, err
	}
	// The cache holds only this operator's children. It keeps their managedFields, without which
	// a report could not name the manager that changed a value.
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{managedBy: operatorName})}
	operator, err := manager.New(cluster, manager.Options{
		Scheme:  newScheme(),
		Metrics: metrics.Options{BindAddress: "0"},
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&corev1.ConfigMap{}: ours, &corev1.Service{}: ours, &appsv1.StatefulSet{}: ours,
		}},
	})
	if err != nil {
		return nil, err
	}
	return operator, builder.ControllerManagedBy(operator).
		For(&Database{}).
		Owns(&corev1.ConfigMap{}).
		Owns(&corev1.Service{}).
		Owns(&appsv1.StatefulSet{}).
		Complete(&reconciler{operator.GetClient(), comparer})
}

func run() error {
	cluster, err := config.GetConfig()
	if err != nil {
		return err
	}
	operator, err := newManager(cluster)
	if err != nil {
		return err
	}
	return operator.Start(signals.SetupSignalHandler())
}

func main() {
	log.SetLogger(funcr.New(func(_, line string) { fmt.Fprintln(os.Stderr, line) }, funcr.Options{}))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
