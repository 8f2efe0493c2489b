package permadiff

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
)

// A reader takes the frames of an answer in the order in which crates/permadiff-wasm writes them.
// Go evaluates the calls in a composite literal from left to right, so each literal below is a format.
type reader struct {
	frames [][]byte
	err    error
}

// bytes returns nil for an empty frame.
func (r *reader) bytes() []byte {
	frame := r.frames[0]
	r.frames = r.frames[1:]
	if len(frame) == 0 {
		return nil
	}
	return frame
}

func (r *reader) text() string { return string(r.bytes()) }

// count returns nil for a number that is not known.
func (r *reader) count() *int64 {
	data := r.bytes()
	if data == nil {
		return nil
	}
	count := int64(min(binary.LittleEndian.Uint64(data), math.MaxInt64))
	return &count
}

func readList[T any](r *reader, read func(*reader) T) []T {
	items := make([]T, binary.LittleEndian.Uint32(r.bytes()))
	for i := range items {
		items[i] = read(r)
	}
	return items
}

func (r *reader) report() *Report {
	report := &Report{
		APIVersion: r.text(), Kind: r.text(), Name: r.text(), Consequence: r.text(),
		Namespace: r.text(), Owner: r.text(), Verdict: Verdict(r.text()), line: r.text(),
	}
	flags := r.bytes()
	report.TemplateChanged, report.NeedsReplacement = flags[0] != 0, flags[1] != 0
	report.RemovalsChecked, report.LiteralWriteRestarts = flags[2] != 0, flags[3] != 0
	report.PodsRestarted, report.PodsDeleted, report.ClaimsDeleted = r.count(), r.count(), r.count()
	report.Changes = readList(r, (*reader).change)
	report.Ignored = readList(r, (*reader).ignored)
	if notes := readList(r, (*reader).text); len(notes) > 0 {
		report.Notes = notes
	}
	return report
}

func (r *reader) change() Change {
	return Change{Difference: r.difference(), Impact: Verdict(r.text()), line: r.text()}
}

func (r *reader) ignored() Ignored {
	return Ignored{Difference: r.difference(), Reason: Reason(r.text()), Detail: r.text(), ByHand: r.bytes()[0] != 0}
}

func (r *reader) difference() Difference {
	return Difference{Path: r.text(), Desired: r.bytes(), Live: r.bytes(), Manager: r.text(), Rule: r.rule()}
}

func (r *reader) rule() *RuleNote {
	data := r.bytes()
	if data == nil {
		return nil
	}
	note := &RuleNote{}
	r.decode(data, note)
	return note
}

func (r *reader) decode(data []byte, into any) {
	if err := decodeResult(data, into); err != nil {
		r.err = err
	}
}

func decodeReport(results [][]byte) (*Report, error) {
	r := reader{frames: results}
	report := r.report()
	if r.err != nil {
		return nil, r.err
	}
	return report, nil
}

// An ending is the last step of a sync that went well.
type ending struct {
	memory []byte
	// recheckAt is when to ask admission again, in Unix seconds, if ever.
	recheckAt *int64
	uid       string
	event     []byte
	outcome   *Outcome
}

func decodeEnding(results [][]byte) (ending, error) {
	r := reader{frames: results}
	end := ending{memory: r.bytes(), recheckAt: r.count(), uid: r.text(), event: r.bytes(), outcome: &Outcome{
		Action: Action(r.text()), object: r.bytes(), Postponed: readList(&r, (*reader).change), Report: r.report(),
	}}
	return end, r.err
}

func decodeResult(data []byte, into any) error {
	if err := json.Unmarshal(data, into); err != nil {
		return wrap(fmt.Errorf("%w to give a readable answer: %w", ErrEngine, err))
	}
	return nil
}
