package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	kubectlutil "k8s.io/kubectl/pkg/util"
	"sigs.k8s.io/yaml"
)

// owner is the field manager that wrote every live object.
const owner = "owner"

type object = unstructured.Unstructured

// A pair is one question put to every contender.
type pair struct {
	name          string
	desired, live *object
	// previous is what the owner wrote last. Each peer gets it in the form that it keeps it in.
	previous *object
	// givesPrevious is set for the cases that hand previous to permadiff as well.
	givesPrevious bool
	crd           *object
	// needsWebhook is set where a dry run would need a webhook that the bench's cluster lacks.
	needsWebhook bool
	changed      bool
}

func parseObject(text []byte) (*object, error) {
	data, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	parsed := &object{}
	return parsed, parsed.UnmarshalJSON(data)
}

// typed returns the object as its Go struct, or as a copy where client-go has none.
func typed(o *object) (runtime.Object, error) {
	if !scheme.Scheme.Recognizes(o.GroupVersionKind()) {
		return o.DeepCopy(), nil
	}
	into, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return into, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, into)
}

// content returns a copy without what only the server writes, and without any tool's evidence.
func content(o *object) *object {
	bare := withoutStatus(withoutEvidence(o))
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(bare.Object, "metadata", field)
	}
	return bare
}

func withoutStatus(o *object) *object {
	copied := o.DeepCopy()
	delete(copied.Object, "status")
	return copied
}

func withoutEvidence(o *object) *object {
	copied := o.DeepCopy()
	annotations := copied.GetAnnotations()
	for key := range annotations {
		if key == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(key, "permadiff/record.") {
			delete(annotations, key)
			copied.SetAnnotations(annotations)
		}
	}
	return copied
}

// liveAsApplied returns live with the annotation that `kubectl apply` would have left on it.
func (p pair) liveAsApplied() (*object, error) {
	applied, err := kubectlutil.GetModifiedConfiguration(withoutStatus(p.previous), false, unstructured.UnstructuredJSONScheme)
	return annotated(withoutEvidence(p.live), corev1.LastAppliedConfigAnnotation, string(applied)), err
}

func annotated(o *object, key, value string) *object {
	meta := metav1.ObjectMeta{Annotations: o.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&meta, key, value)
	o.SetAnnotations(meta.Annotations)
	return o
}

// save writes values as a stream of JSON into a new file under folder, and returns its path.
func save[T any](folder string, values ...T) (string, error) {
	file, err := os.CreateTemp(folder, "*.json")
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, value := range values {
		if err := json.NewEncoder(file).Encode(value); err != nil {
			return "", err
		}
	}
	return filepath.Abs(file.Name())
}
