package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A cluster is the throw-away control plane that Flux and kubectl need for their dry runs.
type cluster struct {
	client.Client
	folder string
}

// connect takes only the cluster of scripts/with-cluster, since the bench creates and deletes at will.
func connect() (*cluster, error) {
	folder := os.Getenv("CLUSTER_DIR")
	if folder == "" {
		return nil, errors.New("no throw-away cluster: run scripts/bench")
	}
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(folder, "kubeconfig"))
	if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	connected, err := client.New(config, client.Options{})
	return &cluster{connected, folder}, err
}

// online lists those who compare with the server's copy, which must have been planted.
func (c *cluster) online() []contender {
	return []contender{{"Flux", c.prepareFlux}, {"kubectl diff", c.prepareKubectl}}
}

func (c *cluster) prepareFlux(ctx context.Context, p pair) (comparison, error) {
	manager := ssa.NewResourceManager(c, nil, ssa.Owner{Field: owner, Group: "example.com"})
	desired := withoutStatus(p.desired)
	return func() (bool, error) {
		entry, _, _, err := manager.Diff(ctx, desired, ssa.DiffOptions{})
		if err != nil {
			return refusal(err)
		}
		return entry.Action != ssa.UnchangedAction, nil
	}, normalize.Unstructured(desired)
}

func (c *cluster) prepareKubectl(_ context.Context, p pair) (comparison, error) {
	manifest, err := withoutStatus(p.desired).MarshalJSON()
	return func() (bool, error) {
		command := c.kubectl("diff", "-f", "-")
		command.Stdin = bytes.NewReader(manifest)
		changed, err := differs(command)
		if err != nil {
			return refusal(err)
		}
		return changed, nil
	}, err
}

var refused = regexp.MustCompile(`(?i)\binvalid\b|forbidden`)

// refusal counts a dry run that the server refuses, as for an immutable field, as a change.
func refusal(err error) (bool, error) {
	if refused.MatchString(err.Error()) {
		return true, nil
	}
	return false, err
}

func (c *cluster) kubectl(args ...string) *exec.Cmd {
	command := exec.Command("kubectl", append(args, "--cache-dir", filepath.Join(c.folder, "kubectl"))...)
	command.Env = append(os.Environ(), "KUBECTL_EXTERNAL_DIFF=")
	return command
}

// differs runs a command that exits as diff does.
func differs(command *exec.Cmd) (bool, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	err := command.Run()
	if err != nil && (command.ProcessState.ExitCode() != 1 || bytes.Contains(stderr.Bytes(), []byte("rror"))) {
		return false, fmt.Errorf("%s: %w: %s", command, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return err != nil, nil
}

// plant stores a pair's live object as if Flux, and kubectl too, had applied previous. The
// returned function removes it.
func (c *cluster) plant(ctx context.Context, p pair) (func() error, error) {
	group := p.live.GroupVersionKind().Group
	if p.needsWebhook {
		return nil, errors.New("its dry run needs a webhook")
	} else if slices.Contains([]string{"admissionregistration.k8s.io", "apiregistration.k8s.io", "apiextensions.k8s.io"}, group) {
		return nil, errors.New("storing it could make the server call other hosts")
	}
	if err := c.makeRoom(ctx, p); err != nil {
		return nil, err
	}
	applied := withoutStatus(p.previous)
	if err := normalize.Unstructured(applied); err != nil {
		return nil, err
	}
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner(owner), client.DryRunAll); err != nil {
		return nil, err
	}
	annotatedLive, err := p.liveAsApplied()
	if err != nil {
		return nil, err
	}
	live := content(p.live)
	live.SetAnnotations(annotatedLive.GetAnnotations())
	releaseAddress(live, p.previous)
	if err := c.Create(ctx, live); err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(p.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == owner })
	live.SetManagedFields(append(others, applied.GetManagedFields()...))
	if err := c.Update(ctx, live); err != nil {
		return nil, errors.Join(err, c.remove(ctx, live))
	}
	return func() error { return c.remove(ctx, live) }, nil
}

// releaseAddress lets this server choose a Service's address, where another server chose live's.
func releaseAddress(live, manifest *object) {
	if chosen, _, _ := unstructured.NestedString(manifest.Object, "spec", "clusterIP"); chosen == "" && live.GetKind() == "Service" {
		unstructured.RemoveNestedField(live.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(live.Object, "spec", "clusterIPs")
	}
}

// makeRoom creates the namespace and the CRD that a pair needs.
func (c *cluster) makeRoom(ctx context.Context, p pair) error {
	if name := p.live.GetNamespace(); name != "" {
		err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if p.crd == nil {
		return nil
	}
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(content(p.crd)), client.FieldOwner(owner), client.ForceOwnership); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, 30*time.Second, false, func(ctx context.Context) (bool, error) {
		return apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(p.live), p.live.DeepCopy())), nil
	})
}

// remove drops finalizers too, since no controller runs that would.
func (c *cluster) remove(ctx context.Context, o *object) error {
	if err := c.Delete(ctx, o, client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
		return err
	}
	release := client.RawPatch("application/merge-patch+json", []byte(`{"metadata": {"finalizers": null}}`))
	return client.IgnoreNotFound(c.Patch(ctx, o, release))
}
