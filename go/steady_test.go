package permadiff

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"testing"
	"time"
)

// ObjectMeta and ConfigMap are shaped like apimachinery's and client-go's.
type ObjectMeta struct {
	Name            string            `json:"name"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

type ConfigMap struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	ObjectMeta `json:"metadata"`
	Data       map[string]string `json:"data,omitempty"`
}

func TestARepeatedSyncGivesTheSameAnswerAndMissesNoChange(t *testing.T) {
	var comparer Comparer
	ctx, errAsked := context.Background(), errors.New("a request was made")
	client := ClientFunc(func(context.Context, Request) (Reply, error) { return Reply{}, errAsked })
	desired := ConfigMap{APIVersion: "v1", Kind: "ConfigMap", ObjectMeta: ObjectMeta{Name: "app"}, Data: map[string]string{"a": "1"}}
	live := desired
	if err := comparer.Stamp(ctx, &live); err != nil {
		t.Fatal(err)
	}
	live.APIVersion, live.Kind, live.UID, live.ResourceVersion = "", "", "u", "1"
	live.Data["foreign"] = "1"
	// Only an answer from memory can overlook an edit of the caller's copy.
	tampered := live
	tampered.Data = nil
	newer, recreated, edited := tampered, tampered, desired
	newer.ResourceVersion, recreated.UID, edited.Data = "2", "v", map[string]string{"a": "2"}

	for name, differently := range map[string]func() (*Outcome, error){
		"version": func() (*Outcome, error) { return comparer.Sync(ctx, client, &desired, Live(&newer)) },
		"uid":     func() (*Outcome, error) { return comparer.Sync(ctx, client, &desired, Live(&recreated)) },
		"desired": func() (*Outcome, error) { return comparer.Sync(ctx, client, &edited, Live(&live)) },
		"options": func() (*Outcome, error) {
			return comparer.Sync(ctx, client, &desired, Live(&tampered), RecheckAdmission(true))
		},
		"previous": func() (*Outcome, error) {
			return comparer.Sync(ctx, client, &desired, Live(&tampered), Previous(&live))
		},
		"rules": func() (*Outcome, error) {
			return comparer.Sync(ctx, client, &desired, Live(&live), Rules("rules", "{apiVersion: permadiff/v1, kind: Rules, rules: [{enforce: [data]}]}"))
		},
	} {
		first, err := comparer.Sync(ctx, client, &desired, Live(&live))
		if err != nil || first.Action != ActionUnchanged {
			t.Fatalf("%v, %v", first, err)
		}
		want := first.clone()
		first.Report.Ignored[0].Live[1], first.Report.Ignored[0].Path = '9', "scribbled"

		var stored ConfigMap
		second, err := comparer.Sync(ctx, client, &desired, Live(&tampered))
		if err != nil || !reflect.DeepEqual(second, want) || second.Object(&stored) != nil || stored.Kind != "ConfigMap" || len(stored.Data) != 2 {
			t.Fatalf("%v, %v, %v", second, stored, err)
		}
		if outcome, err := differently(); !errors.Is(err, errAsked) {
			t.Errorf("with another %s: %v, %v", name, outcome, err)
		}
	}
}

func TestOnlyAStoredObjectHasAVersion(t *testing.T) {
	type wrapper struct{ *ConfigMap }
	stored := ObjectMeta{UID: "u", ResourceVersion: "1"}
	for _, live := range []any{
		ConfigMap{ObjectMeta: stored}, &wrapper{&ConfigMap{ObjectMeta: stored}},
		map[string]any{"metadata": map[string]any{"uid": "u", "resourceVersion": "1"}},
	} {
		if found, known := versionOf(live); !known || found.uid != "u" || found.resourceVersion != "1" {
			t.Errorf("%T: %v", live, found)
		}
	}
	for _, live := range []any{nil, (*ConfigMap)(nil), &wrapper{}, "text", map[string]any{}, &ConfigMap{ObjectMeta: ObjectMeta{ResourceVersion: "1"}}} {
		if found, known := versionOf(live); known {
			t.Errorf("%T: %v", live, found)
		}
	}
}

func TestAnswersExpireAndMakeRoom(t *testing.T) {
	var syncs steadySyncs
	now, outcome := time.Now(), &Outcome{Report: &Report{}, object: make([]byte, mostSteadyBytes/3)}
	about := func(uid int) *question { return &question{live: version{uid: strconv.Itoa(uid)}} }
	for _, uid := range []int{0, 1, 1, 2} {
		syncs.remember(*about(uid), outcome, now, time.Time{})
	}
	if syncs.answer(about(0), now) != nil || syncs.answer(about(1), now) == nil || syncs.answer(about(2), now.Add(steadyLifetime)) != nil {
		t.Error("want the oldest answer gone, the next kept, and the last expired")
	}
	recheckAt := now.Add(time.Minute)
	syncs.remember(*about(3), outcome, now, recheckAt)
	if syncs.answer(about(3), now) == nil || syncs.answer(about(3), recheckAt) != nil {
		t.Error("want an answer until admission is due to be asked")
	}
}
