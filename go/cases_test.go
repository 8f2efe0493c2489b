package permadiff_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
)

// withEachCase compares the two sides of each of the command's cases. It passes on the report
// and the arguments that make the command do the same.
func withEachCase(t *testing.T, test func(t *testing.T, directory string, report *permadiff.Report, args []string)) {
	const cli = "../crates/permadiff-cli"
	if _, err := os.Stat(cli); err != nil {
		t.Skip("the cases are not part of a downloaded module")
	}
	cases, _ := filepath.Glob(cli + "/tests/cases/*/case.yaml")
	if len(cases) == 0 {
		t.Fatal("found no case")
	}
	for _, path := range cases {
		directory := filepath.Dir(path)
		t.Run(filepath.Base(directory), func(t *testing.T) {
			args := []string{"diff", "-o", "json", "--field-manager", "owner"}
			read := func(flag, name string) (path, text string) {
				path = filepath.Join(directory, name+".yaml")
				data, err := os.ReadFile(path)
				if err == nil {
					args = append(args, flag, path)
				}
				return path, string(data)
			}
			_, desired := read("-f", "desired")
			_, live := read("--live", "live")
			_, previous := read("--previous", "previous")
			options := []permadiff.Option{permadiff.Previous(previous), permadiff.Rules(read("--rules", "rules"))}
			if _, crd := read("--crd", "crd"); crd != "" {
				options = append(options, permadiff.CRD(crd))
			}
			test(t, directory, compare(t, desired, live, options...), args)
		})
	}
}

func TestCasesHaveTheirVerdict(t *testing.T) {
	withEachCase(t, func(t *testing.T, directory string, report *permadiff.Report, _ []string) {
		label, err := os.ReadFile(filepath.Join(directory, "case.yaml"))
		check(t, err)
		if !regexp.MustCompile(`(?m)^verdict: ` + string(report.Verdict) + `\r?$`).Match(label) {
			t.Errorf("got %s, but the case says:\n%s", report, label)
		}
	})
}

func TestCasesGiveTheCommandsReport(t *testing.T) {
	command := os.Getenv("PERMADIFF_COMMAND")
	if command == "" {
		t.Skip("needs the command: run scripts/test-go")
	}
	withEachCase(t, func(t *testing.T, _ string, report *permadiff.Report, args []string) {
		output, err := exec.Command(command, args...).Output()
		var exit *exec.ExitError
		if errors.As(err, &exit) && exit.ExitCode() == 1 {
			err = nil
		}
		check(t, err)
		var want struct{ Objects []any }
		check(t, json.Unmarshal(output, &want))

		marshalled, err := json.Marshal(report)
		check(t, err)
		var got any
		check(t, json.Unmarshal(marshalled, &got))
		if !reflect.DeepEqual([]any{got}, want.Objects) {
			t.Errorf("Go:\n%s\nthe command:\n%s", marshalled, output)
		}
	})
}
