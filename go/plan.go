package permadiff

import (
	"context"
	"encoding/json"
)

// A Plan is a write that makes live match desired, for an operator that sends it itself.
//
// It is made without a dry run, so it knows nothing of what a webhook will do to the write.
// [Comparer.Sync] does, and is the better choice where it fits.
type Plan struct {
	Report *Report

	patch, merged []byte
}

// Plan compares the objects and works out the write. It needs no cluster.
func (c *Comparer) Plan(ctx context.Context, desired, live any, options ...Option) (*Plan, error) {
	results, err := c.callWithPair(ctx, "plan", desired, live, options)
	if err != nil {
		return nil, err
	}
	report, err := decodeReport(results[2:])
	if err != nil {
		return nil, err
	}
	return &Plan{Report: report, patch: results[0], merged: results[1]}, nil
}

// Patch returns the smallest JSON patch that converges, with the record and a precondition on
// live's resourceVersion. It is the empty array when in sync, and may hold Secret values.
func (p *Plan) Patch() []byte { return p.patch }

// Merged replaces what into points to with the object to write: live with the patch applied,
// or, if there is no live object, desired with its record.
func (p *Plan) Merged(into any) error { return decode(p.merged, into) }

// String returns the report's line. Unlike the patch, it is safe to log.
func (p Plan) String() string { return p.Report.String() }

// Stamp adds the record to an object that is about to be created, so that later comparisons
// know exactly which fields are the owner's. The object is a pointer or a map, and should be
// complete: a field added afterwards is not recorded.
func (c *Comparer) Stamp(ctx context.Context, object any, options ...Option) error {
	plan, err := c.Plan(ctx, object, nil, options...)
	if err != nil {
		return err
	}
	var stamped struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(plan.merged, &stamped); err != nil {
		return inputError("desired: annotations must be strings: %w", err)
	}
	switch object := object.(type) {
	case interface{ SetAnnotations(map[string]string) }:
		object.SetAnnotations(stamped.Metadata.Annotations)
	case map[string]any:
		metadata, ok := object["metadata"].(map[string]any)
		if !ok {
			return inputError("desired: metadata must be a map[string]any")
		}
		annotations := map[string]any{}
		for key, value := range stamped.Metadata.Annotations {
			annotations[key] = value
		}
		metadata["annotations"] = annotations
	default:
		return plan.Merged(object)
	}
	return nil
}
