package permadiff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// An Action is what [Comparer.Sync] did.
type Action string

// The actions.
const (
	ActionUnchanged Action = "unchanged" // The object was in sync.
	ActionCreated   Action = "created"   // The object did not exist.
	ActionPatched   Action = "patched"   // The changes were written.
	ActionScaled    Action = "scaled"    // Replicas were set through /scale, to keep the template.
	ActionReplaced  Action = "replaced"  // A StatefulSet was deleted and created, keeping its pods.
	ActionAbsorbed  Action = "absorbed"  // Admission turns desired into what live already holds.
	ActionPostponed Action = "postponed" // Every change needs a roll or a replacement that must wait.
	ActionRefused   Action = "refused"   // The hook returned ErrSkip.
)

// An Outcome is the result of [Comparer.Sync].
type Outcome struct {
	Action Action  `json:"action"`
	Report *Report `json:"report"`
	// Postponed holds the changes that [PostponeRoll] or [PostponeReplacement] held back.
	Postponed []Change `json:"postponed,omitempty"`

	object []byte
	// isAsGiven tells that object is the caller's own live one, whose TypeMeta may be empty.
	isAsGiven bool
}

// Object replaces what into points to with the object as it is now stored or, under [DryRun],
// as it would be.
func (o *Outcome) Object(into any) error {
	if o.isAsGiven {
		return decode(withTypeMeta(o.object, typeMeta{o.Report.APIVersion, o.Report.Kind}), into)
	}
	return decode(o.object, into)
}

// String returns one log line, which ends with what was postponed.
func (o Outcome) String() string {
	const mostNamed = 5
	line := fmt.Sprintf("%s %s", o.Action, o.Report)
	// If nothing was written, the report holds the postponed changes already.
	if len(o.Postponed) == 0 || o.Action == ActionPostponed {
		return line
	}
	var named []string
	for _, change := range o.Postponed[:min(len(o.Postponed), mostNamed)] {
		named = append(named, change.String())
	}
	if more := len(o.Postponed) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("%d more", more))
	}
	return line + "; postponed: " + strings.Join(named, ", ")
}

// clone copies all that a caller can change of an outcome without changes.
func (o Outcome) clone() *Outcome {
	report := *o.Report
	report.Ignored, report.Notes = slices.Clone(report.Ignored), slices.Clone(report.Notes)
	report.PodsRestarted, report.PodsDeleted = copyOf(report.PodsRestarted), copyOf(report.PodsDeleted)
	report.ClaimsDeleted = copyOf(report.ClaimsDeleted)
	for i := range report.Ignored {
		it := &report.Ignored[i]
		it.Desired, it.Live, it.Rule = bytes.Clone(it.Desired), bytes.Clone(it.Live), copyOf(it.Rule)
	}
	o.Report = &report
	return &o
}

func copyOf[T any](pointer *T) *T {
	if pointer == nil {
		return nil
	}
	value := *pointer
	return &value
}
