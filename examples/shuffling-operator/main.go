// Command shuffling-operator is an ordinary controller-runtime operator with an ordinary fault: it
// builds lists by ranging over maps, so nearly every sync reorders its pod template and restarts
// its pods. It does not use permadiff, and stands for an operator that cannot be rebuilt.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	namespace := flag.String("namespace", "default", "the namespace to manage")
	resync := flag.Duration("resync", time.Second, "the time between two syncs of an App")
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	if err := run(*namespace, *resync); err != nil {
		log.Fatal(err)
	}
}

func run(namespace string, resync time.Duration) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Client:  client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		Metrics: server.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(manager).
		For(newApp()).
		Owns(&appsv1.Deployment{}).
		Complete(reconciler{manager.GetClient(), resync})
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func newApp() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "shuffling.example.com/v1", "kind": "App"}}
}

type reconciler struct {
	client.Client
	resync time.Duration
}

// Reconcile reads the App's Deployment from the cache, changes it, and writes it back.
func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	app := newApp()
	if err := r.Get(ctx, request.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	result, err := ctrl.CreateOrUpdate(ctx, r, deployment, func() error {
		labels := map[string]string{"app": request.Name}
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		deployment.Spec.Template.Labels = labels
		deployment.Spec.Template.Spec.Containers = containers(app)
		return ctrl.SetControllerReference(app, deployment, r.Scheme())
	})
	if err != nil {
		log.Printf("failed %s: %v", request.Name, err)
	} else {
		log.Printf("synced %s: %s", request.Name, result)
	}
	return ctrl.Result{RequeueAfter: r.resync}, nil
}

func containers(app *unstructured.Unstructured) []corev1.Container {
	// The CRD's schema has checked the types.
	image, _, _ := unstructured.NestedString(app.Object, "spec", "image")
	env, _, _ := unstructured.NestedStringMap(app.Object, "spec", "env")
	sidecars, _, _ := unstructured.NestedStringMap(app.Object, "spec", "sidecars")

	all := []corev1.Container{{Name: "app", Image: image}}
	for name, value := range env {
		all[0].Env = append(all[0].Env, corev1.EnvVar{Name: name, Value: value})
	}
	for name, image := range sidecars {
		all = append(all, corev1.Container{Name: name, Image: image})
	}
	return all
}
