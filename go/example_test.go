package permadiff_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	permadiff "github.com/permadiff/permadiff/go"
)

// An operator would pass *appsv1.StatefulSet values instead of text.
const (
	desired = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: db}
spec:
  replicas: 3
  template:
    spec:
      containers:
      - {name: db, image: "postgres:17", resources: {requests: {memory: 0.5Gi}}}`

	live = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: db, resourceVersion: "7"}
spec:
  replicas: 2
  template:
    spec:
      dnsPolicy: ClusterFirst
      containers:
      - {name: db, image: "postgres:16", resources: {requests: {memory: 512Mi}}}`
)

func Example() {
	comparer, err := permadiff.New(permadiff.FieldManager("my-operator"))
	if err != nil {
		log.Fatal(err)
	}
	report, err := comparer.Compare(context.Background(), desired, live)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verdict)
	for _, change := range report.Changes {
		fmt.Println(change)
	}
	for _, ignored := range report.Ignored {
		fmt.Println(ignored.Path, "is", ignored.Reason)
	}
	// Output:
	// roll
	// spec.replicas: 2 -> 3
	// spec.template.spec.containers[name=db].image: "postgres:16" -> "postgres:17"
	// spec.template.spec.containers[name=db].resources.requests.memory is equivalent
	// spec.template.spec.dnsPolicy is default
}

func ExampleReport_ChangesUnder() {
	var comparer permadiff.Comparer
	report, err := comparer.Compare(context.Background(), desired, live)
	if err != nil {
		log.Fatal(err)
	}
	upgrades, err := report.ChangesUnder("**.containers[*].image")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s to %s\n", upgrades[0].Live, upgrades[0].Desired)
	// Output: "postgres:16" to "postgres:17"
}

// Rules for one call can come from the operator's users, as in a field of a custom resource.
func ExampleRules() {
	const usersRules = `
apiVersion: permadiff/v1
kind: Rules
rules:
- ignore: [spec.replicas]
  reason: An autoscaler sets it.`

	var comparer permadiff.Comparer
	report, err := comparer.Compare(context.Background(), desired, live, permadiff.Rules("spec.rules", usersRules))
	if err != nil {
		log.Fatal(err)
	}
	for _, ignored := range report.Ignored {
		if ignored.Rule != nil {
			fmt.Printf("%s: %s\n", ignored.Path, ignored.Rule.Reason)
		}
	}
	// Output: spec.replicas: An autoscaler sets it.
}

// The checksum belongs in an annotation of the pod template.
func ExampleComparer_Checksum() {
	comparer, err := permadiff.New(permadiff.Rules("rules.yaml", `
apiVersion: permadiff/v1
kind: Rules
rules:
- compare: {'data["*.json"]': json}`))
	if err != nil {
		log.Fatal(err)
	}
	checksum := func(file string) string {
		sum, err := comparer.Checksum(context.Background(), map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]string{"app.json": file},
		})
		if err != nil {
			log.Fatal(err)
		}
		return sum
	}
	original := checksum(`{"a": 1, "b": 2}`)
	fmt.Println("reordered restarts:", checksum(`{"b":2,"a":1}`) != original)
	fmt.Println("edited restarts:", checksum(`{"a": 1, "b": 3}`) != original)
	// Output:
	// reordered restarts: false
	// edited restarts: true
}

func ExampleComparer_Plan() {
	var comparer permadiff.Comparer
	plan, err := comparer.Plan(context.Background(), desired, live)
	if err != nil {
		log.Fatal(err)
	}
	// Send plan.Patch() as a JSON patch, or update with the merged object.
	var merged struct {
		Spec struct{ Replicas int }
	}
	if err := plan.Merged(&merged); err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Report.Verdict, merged.Spec.Replicas)
	// Output: roll 3
}

func ExampleComparer_Stamp() {
	settings := func(data map[string]string) map[string]any {
		return map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "db"}, "data": data}
	}
	var comparer permadiff.Comparer
	created := settings(map[string]string{"port": "5432", "debug": "on"})
	if err := comparer.Stamp(context.Background(), created); err != nil {
		log.Fatal(err)
	}

	report, err := comparer.Compare(context.Background(), settings(map[string]string{"port": "5432"}), created)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Changes[0])
	// Output: data.debug: "on" -> (none)
}

func ExampleComparer_Sync() {
	// This callback plays an empty cluster. An operator would use NewHTTPClient or an adapter.
	client := permadiff.ClientFunc(func(_ context.Context, request permadiff.Request) (permadiff.Reply, error) {
		fmt.Println(request.Verb, request.Kind+request.Resource, "dry run:", request.Query.Has("dryRun"))
		if request.Verb != permadiff.VerbCreate {
			return permadiff.Reply{Status: http.StatusNotFound}, nil
		}
		return permadiff.Reply{Status: http.StatusCreated, Body: request.Body}, nil
	})
	announce := permadiff.BeforeWrite(func(_ context.Context, report *permadiff.Report) error {
		fmt.Println("about to", report.Verdict, report.Name)
		return nil
	})

	var comparer permadiff.Comparer
	outcome, err := comparer.Sync(context.Background(), client, desired, announce)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Action)
	// Output:
	// get StatefulSet dry run: false
	// list pods dry run: false
	// create StatefulSet dry run: true
	// about to create db
	// create StatefulSet dry run: false
	// created
}
