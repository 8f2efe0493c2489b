package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var whyWorkloads = flag.Int("workloads", 1000, "how many workloads the part why explains")

const (
	whyNamespaces = 10
	// What `permadiff why -A` lists, as kubectl names it.
	whyKinds = "deployments,statefulsets,daemonsets,replicasets,controllerrevisions,pods,events"
)

// why sets `permadiff why -A` against kubectl's time to fetch the same objects. Every workload has
// had two rollouts in the window, a real one and a needless one, so none can be passed over.
func (b *bench) why(ctx context.Context) (err error) {
	var planted []client.Object
	defer func() {
		for _, o := range planted {
			err = errors.Join(err, b.cluster.Delete(ctx, o))
		}
	}()
	plant := func(o client.Object) error {
		err := b.cluster.Create(ctx, o, client.FieldOwner(owner))
		if err == nil {
			planted = append(planted, o)
		}
		return err
	}
	_, typical, _ := subjects()
	for index, manifest := range copies(*whyWorkloads, typical.manifest) {
		var set appsv1.StatefulSet
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &set); err != nil {
			return err
		}
		set.Namespace = fmt.Sprint("why-", index%whyNamespaces)
		if index < whyNamespaces {
			err := b.cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: set.Namespace}})
			account := metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Spec.Template.Spec.ServiceAccountName}
			if err := errors.Join(client.IgnoreAlreadyExists(err), plant(&corev1.ServiceAccount{ObjectMeta: account})); err != nil {
				return err
			}
		}
		if err := plantHistory(&set, plant); err != nil {
			return err
		}
	}

	explain := func() (sample, error) {
		start := wallClock()
		out, err := exec.Command(b.program("permadiff"), "why", "-A", "-o", "json").Output()
		taken := sample{Seconds: (wallClock() - start).Seconds()}
		if found := bytes.Count(out, []byte(`"cause":"reorder"`)); found != *whyWorkloads {
			return taken, fmt.Errorf("permadiff why found %d of %d reorders: %v", found, *whyWorkloads, err)
		}
		return taken, nil
	}
	fetch := func() (sample, error) {
		start := wallClock()
		err := b.cluster.kubectl("get", whyKinds, "-A", "-o", "json").Run()
		return sample{Seconds: (wallClock() - start).Seconds()}, err
	}
	samples, err := race(min(b.rounds, 3), explain, fetch)
	if err != nil {
		return err
	}
	results := table{{"", "Elapsed time"}}
	results.add("`permadiff why -A -o json`", duration(samples[0].Seconds))
	results.add("`kubectl get -A -o json`", duration(samples[1].Seconds))
	results.print(fmt.Sprint("The restarts of ", *whyWorkloads, " workloads"))
	b.atMost(2, "`permadiff why -A` ÷ `kubectl get -o json`", samples[0].Seconds/samples[1].Seconds)
	return nil
}

// plantHistory stores what the controller would have left after an upgrade and a reorder: the
// StatefulSet, three revisions, a pod and an Event.
func plantHistory(set *appsv1.StatefulSet, plant func(client.Object) error) error {
	if err := plant(set); err != nil {
		return err
	}
	controller := metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
	owned := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name + suffix, OwnerReferences: []metav1.OwnerReference{*controller}}
	}
	reordered := set.Spec.Template.DeepCopy()
	slices.Reverse(reordered.Spec.Containers[0].VolumeMounts)
	first := reordered.DeepCopy()
	first.Spec.Containers[0].Image = "postgres:16"
	for index, template := range []*corev1.PodTemplateSpec{first, reordered, &set.Spec.Template} {
		data, err := json.Marshal(map[string]any{"spec": map[string]any{"template": template}})
		if err == nil {
			err = plant(&appsv1.ControllerRevision{ObjectMeta: owned(fmt.Sprint("-r", index+1)), Revision: int64(index + 1), Data: runtime.RawExtension{Raw: data}})
		}
		if err != nil {
			return err
		}
	}

	pod := &corev1.Pod{ObjectMeta: owned("-0"), Spec: *set.Spec.Template.Spec.DeepCopy()}
	pod.Labels = map[string]string{appsv1.ControllerRevisionHashLabelKey: set.Name + "-r3"}
	for _, claim := range set.Spec.VolumeClaimTemplates {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
	}
	return errors.Join(plant(pod), plant(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name},
		InvolvedObject: corev1.ObjectReference{Kind: "StatefulSet", Namespace: set.Namespace, Name: set.Name, UID: set.UID},
		Reason:         "SuccessfulCreate",
		Message:        fmt.Sprintf("create Pod %s in StatefulSet %s successful", pod.Name, set.Name),
	}))
}
