package permadiff

import (
	"context"
	"encoding/json"
)

// A Verdict says what it takes to make live match desired.
type Verdict string

// The verdicts, from the mildest to the gravest.
const (
	InSync  Verdict = "in-sync" // Write nothing.
	Update  Verdict = "update"  // Write; no rollout starts.
	Roll    Verdict = "roll"    // The write changes a workload's pod template, or releases a held rollout.
	Replace Verdict = "replace" // An update cannot do it: the server refuses or ignores it.
	Create  Verdict = "create"  // There is no live object.
)

// A Reason says why a difference is no change.
type Reason string

// The reasons.
const (
	ReasonDefault    Reason = "default"    // The server fills in this value.
	ReasonAssigned   Reason = "assigned"   // The server chose the value, as it does a cluster IP.
	ReasonEquivalent Reason = "equivalent" // Both sides mean the same, as 0.5Gi and 512Mi do.
	ReasonReordered  Reason = "reordered"  // Order has no meaning in this list.
	ReasonForeign    Reason = "foreign"    // Only live has it, and the owner did not set it.
	ReasonAdmission  Reason = "admission"  // Admission made it from what desired holds.
	ReasonRule       Reason = "rule"       // A rule covers it.
)

// A Report says how a live object differs from the desired one. It prints as one log line,
// marshals as an entry of the command's JSON output, and never holds a Secret's values.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Verdict is the gravest impact among the changes.
	Verdict Verdict `json:"verdict"`
	// Consequence tells people what the write does to pods and data, as in "restarts 3 pods".
	Consequence string `json:"consequence"`
	// PodsRestarted, PodsDeleted and ClaimsDeleted give its numbers. Each is nil where the objects
	// do not tell, as for a custom resource, whose operator decides.
	PodsRestarted *int64 `json:"podsRestarted"`
	PodsDeleted   *int64 `json:"podsDeleted"`
	ClaimsDeleted *int64 `json:"claimsDeleted"`
	// TemplateChanged tells whether the pod template changes, even if the verdict is Replace.
	TemplateChanged bool `json:"templateChanged"`
	// NeedsReplacement tells whether some change is one that an update cannot make.
	NeedsReplacement bool `json:"needsReplacement"`
	// RemovalsChecked is false when nothing shows what the owner set, so that a removal would
	// look foreign.
	RemovalsChecked bool `json:"removalsChecked"`
	// LiteralWriteRestarts tells that writing desired as it is would restart pods, because its
	// template has another order or spelling than live's.
	LiteralWriteRestarts bool `json:"literalWriteRestarts,omitempty"`
	// Owner is the field manager that was taken as the owner.
	Owner   string    `json:"owner,omitempty"`
	Changes []Change  `json:"changes"`
	Ignored []Ignored `json:"ignored"`
	// Notes are warnings for people, such as that of a damaged record.
	Notes []string `json:"notes,omitempty"`

	line string
}

// A Difference is a place where the two objects differ.
type Difference struct {
	// Path is valid in a rule, as in "spec.template.spec.containers[name=db].image".
	Path string `json:"path"`
	// Desired and Live are nil where that side has no value.
	Desired json.RawMessage `json:"desired,omitempty"`
	Live    json.RawMessage `json:"live,omitempty"`
	// Manager holds live's value, if that is known and is not the owner.
	Manager string `json:"manager,omitempty"`
	// Rule decided this difference, if one did.
	Rule *RuleNote `json:"rule,omitempty"`
}

// A Change is a difference that needs a write.
type Change struct {
	Difference
	// Impact is what writing this change alone would take.
	Impact Verdict `json:"impact"`

	line string
}

// Ignored is a difference that needs no write.
type Ignored struct {
	Difference
	Reason Reason `json:"reason"`
	// Detail says more about the reason, for people.
	Detail string `json:"detail,omitempty"`
	// ByHand tells that a person added the value, with kubectl or a dashboard.
	ByHand bool `json:"byHand,omitempty"`
}

// A RuleNote points to a rule.
type RuleNote struct {
	Reason string `json:"reason,omitempty"`
	Source string `json:"source"`
	Line   int    `json:"line"`
	// Index counts the rules of the source from 0.
	Index int `json:"index"`
}

// String returns one log line, with the verdict and the first few changes.
func (r *Report) String() string { return r.line }

func (r *Report) addNote(note string) {
	r.Notes = append(r.Notes, note)
	r.line += "; note: " + note
}

// String returns "path: live -> desired", with long values cut short.
func (c Change) String() string { return c.line }

// ChangesUnder returns the changes at or under any of the paths, which may hold wildcards as
// in a rule. It fails if a path is malformed.
func (r *Report) ChangesUnder(paths ...string) ([]Change, error) {
	// Lists of strings always marshal.
	filters, _ := json.Marshal(append([]string{}, paths...))
	args := [][]byte{filters}
	for _, change := range r.Changes {
		args = append(args, []byte(change.Path))
	}
	results, err := call(context.Background(), nil, "covers", args...)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for i, covered := range results[0] {
		if covered != 0 {
			changes = append(changes, r.Changes[i])
		}
	}
	return changes, nil
}
