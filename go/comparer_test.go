package permadiff_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
)

var ctx = context.Background()

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newComparer(t testing.TB, options ...permadiff.Option) *permadiff.Comparer {
	t.Helper()
	comparer, err := permadiff.New(append(options, permadiff.FieldManager("owner"))...)
	check(t, err)
	return comparer
}

func compare(t testing.TB, desired, live any, options ...permadiff.Option) *permadiff.Report {
	t.Helper()
	report, err := newComparer(t).Compare(ctx, desired, live, options...)
	check(t, err)
	return report
}

func ignore(path string) permadiff.Option {
	return permadiff.Rules("rules.yaml", fmt.Sprintf("{apiVersion: permadiff/v1, kind: Rules, rules: [{ignore: [%q]}]}", path))
}

// Widget is shaped like a generated custom resource.
type Widget struct {
	APIVersion string         `json:"apiVersion,omitempty"`
	Kind       string         `json:"kind,omitempty"`
	Metadata   map[string]any `json:"metadata"`
	Spec       map[string]any `json:"spec"`
}

func widget(spec map[string]any) *Widget {
	metadata := map[string]any{"namespace": "shop", "name": "w", "resourceVersion": "7"}
	return &Widget{APIVersion: "example.com/v1", Kind: "Widget", Metadata: metadata, Spec: spec}
}

func sized(size any) *Widget { return widget(map[string]any{"size": size}) }

// Unstructured is shaped like apimachinery's.
type Unstructured struct{ Object map[string]any }

func (u *Unstructured) UnstructuredContent() map[string]any { return u.Object }

func formsOf(t *testing.T, object *Widget) []any {
	data, err := json.Marshal(object)
	check(t, err)
	var content map[string]any
	check(t, json.Unmarshal(data, &content))
	return []any{
		object, *object, data, &data, json.RawMessage(data), string(data), "# YAML\n" + string(data),
		content, Unstructured{content}, &Unstructured{content},
	}
}

func TestEveryFormOfObjectGivesTheSameReport(t *testing.T) {
	want := compare(t, sized(2), sized(1))
	if want.Verdict != permadiff.Update || want.Changes[0].String() != "spec.size: 1 -> 2" {
		t.Fatalf("got %s", want)
	}
	for _, desired := range formsOf(t, sized(2)) {
		for _, live := range formsOf(t, sized(1)) {
			if got := compare(t, desired, live); got.String() != want.String() {
				t.Errorf("%T with %T: %s", desired, live, got)
			}
		}
	}
}

func TestEveryFormOfAbsenceMeansCreate(t *testing.T) {
	for _, live := range []any{nil, (*Widget)(nil), &Widget{}, &Unstructured{}, map[string]any(nil), []byte(nil), []byte{}, "", "null"} {
		if report := compare(t, sized(1), live); report.Verdict != permadiff.Create {
			t.Errorf("%#v: %s", live, report)
		}
	}
}

func TestACustomResourceNeedsNoTypeMeta(t *testing.T) {
	bare := func() *Widget { return &Widget{Metadata: sized(1).Metadata, Spec: sized(1).Spec} }
	stored := bare()
	stored.Metadata["managedFields"] = []any{map[string]any{"apiVersion": "example.com/v1", "manager": "owner", "operation": "Update"}}
	for _, pair := range [][2]*Widget{{bare(), sized(1)}, {sized(1), bare()}, {bare(), stored}} {
		report := compare(t, pair[0], pair[1], permadiff.Previous(bare()))
		if report.APIVersion != "example.com/v1" || report.Kind != "Widget" || report.Verdict != permadiff.InSync {
			t.Errorf("got %s %s", report.APIVersion, report)
		}
	}
	if _, err := newComparer(t).Compare(ctx, bare(), nil); !errors.Is(err, permadiff.ErrInput) || !strings.Contains(err.Error(), "apiVersion") {
		t.Errorf("with nothing to go by: %v", err)
	}
}

func TestLargeIntegersStayExact(t *testing.T) {
	report := compare(t, sized(1<<53+int64(1)), sized(1<<53+int64(0)))
	if len(report.Changes) != 1 || string(report.Changes[0].Desired) != "9007199254740993" {
		t.Errorf("got %s", report)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	comparer := newComparer(t)
	for cause, call := range map[string]struct {
		desired any
		option  permadiff.Option
	}{
		"desired:2":        {desired: "kind: Widget\nname: a: b"},
		"found 2":          {desired: "kind: A\n---\nkind: B"},
		"unsupported type": {desired: sized(func() {})},
		"utf-8":            {desired: []byte{0xff}},
		"desired":          {desired: nil},
		"object":           {desired: []int{1}},
		"deep":             {desired: strings.Repeat("[", 100_000)},
		"mine.yaml:3":      {sized(1), permadiff.Rules("mine.yaml", "apiVersion: permadiff/v1\nkind: Rules\nrules: [{ignor: []}]")},
		"gke-autopilot":    {sized(1), permadiff.Profile("gke-autopiolt")},
		"CRD":              {sized(1), permadiff.CRD(make(chan int))},
		"MaxAttempts":      {sized(1), permadiff.MaxAttempts(0)},
		"Sync":             {sized(1), permadiff.Live(nil)},
	} {
		_, err := comparer.Compare(ctx, call.desired, sized(1), call.option)
		if !errors.Is(err, permadiff.ErrInput) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q in: %v", cause, err)
		}
		if _, err := comparer.Compare(ctx, sized(1), sized(1)); err != nil {
			t.Errorf("after %q: %v", cause, err)
		}
	}
}

func TestNoDepthOverflowsTheStack(t *testing.T) {
	comparer := newComparer(t, ignore("**.other"))
	for name, wrap := range map[string]func(any) any{
		"maps":  func(inner any) any { return map[string]any{"a": inner} },
		"lists": func(inner any) any { return []any{inner} },
		"items": func(inner any) any { return []any{map[string]any{"name": "a", "a": inner}} },
	} {
		var desired, live any = 1, 2
		var err error
		depth := 0
		for ; err == nil; depth++ {
			desired, live = wrap(desired), wrap(live)
			_, err = comparer.Plan(ctx, sized(desired), sized(live), permadiff.Previous(sized(live)))
		}
		if !errors.Is(err, permadiff.ErrInput) || depth < 32 {
			t.Errorf("%s, %d deep: %v", name, depth, err)
		}
	}
}

func TestNewChecksItsOptions(t *testing.T) {
	for i, option := range []permadiff.Option{ignore("spec["), permadiff.CRD("{}"), permadiff.Previous(sized(1)), permadiff.Live(nil)} {
		if _, err := permadiff.New(option); !errors.Is(err, permadiff.ErrInput) {
			t.Errorf("option %d: %v", i, err)
		}
	}
}

func TestACancelledContextStopsACall(t *testing.T) {
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := newComparer(t).Compare(cancelled, sized(1), sized(1)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentCallsKeepTheirOwnOptions(t *testing.T) {
	comparer := newComparer(t, ignore("spec.shared"), ignore("spec.unused"))
	var workers sync.WaitGroup
	for worker := 0; worker < 32; worker++ {
		workers.Add(1)
		go func(key string) {
			defer workers.Done()
			desired := widget(map[string]any{"shared": 1, key: 1, "size": key})
			for i := 0; i < 20; i++ {
				report, err := comparer.Compare(ctx, desired, sized(0), ignore("spec."+key))
				if err != nil || len(report.Changes) != 1 || string(report.Changes[0].Desired) != `"`+key+`"` {
					t.Errorf("%s: %v, %v", key, report, err)
					return
				}
			}
		}(fmt.Sprint("worker", worker))
	}
	workers.Wait()
}

func TestChangesUnder(t *testing.T) {
	report := compare(t, widget(map[string]any{"a.b": 1, "size": 1, "sizes": 1}), sized(0))
	for want, paths := range map[int][]string{0: nil, 1: {"spec.size"}, 2: {`spec["a.b"]`, "**.size", "spec.size"}, 3: {"spec"}} {
		if changes, err := report.ChangesUnder(paths...); err != nil || len(changes) != want {
			t.Errorf("%q: %v, %v", paths, changes, err)
		}
	}
	if _, err := compare(t, sized(1), sized(1)).ChangesUnder("spec["); !errors.Is(err, permadiff.ErrInput) {
		t.Errorf("a malformed path: %v", err)
	}
}

func TestStampMakesRemovalsVisible(t *testing.T) {
	for _, object := range formsOf(t, widget(map[string]any{"size": 1, "colour": "red"})) {
		switch object.(type) {
		case *Widget, *[]byte, map[string]any:
			check(t, newComparer(t).Stamp(ctx, object))
			if report := compare(t, sized(1), object); len(report.Changes) != 1 || report.Changes[0].Path != "spec.colour" {
				t.Errorf("%T: %s", object, report)
			}
		case Widget, string, []byte:
			if err := newComparer(t).Stamp(ctx, object); !errors.Is(err, permadiff.ErrInput) {
				t.Errorf("%T cannot be changed in place, but: %v", object, err)
			}
		}
	}
}

func TestMergedDropsWhatWasRemoved(t *testing.T) {
	live := widget(map[string]any{"size": 1, "colour": "red", "foreign": true})
	previous := widget(map[string]any{"size": 1, "colour": "red"})
	plan, err := newComparer(t).Plan(ctx, sized(2), live, permadiff.Previous(previous))
	check(t, err)
	check(t, plan.Merged(live))
	if spec := fmt.Sprint(live.Spec); spec != "map[foreign:true size:2]" {
		t.Errorf("got %s", spec)
	}
}

func TestPrintingShowsNoSecretValue(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, resourceVersion: '1'}, stringData: {password: %s}}"
	plan, err := newComparer(t).Plan(ctx, fmt.Sprintf(secret, "hunter2"), fmt.Sprintf(secret, "hunter1"))
	check(t, err)
	marshalled, err := json.Marshal(plan)
	check(t, err)
	text := fmt.Sprintf("%s %s %+v %s", marshalled, plan, *plan, plan.Report.Changes)
	if plan.Report.Verdict != permadiff.Update || strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") {
		t.Errorf("got %s", text)
	}
}
