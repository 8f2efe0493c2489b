package main

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	updatesPerRound  = 50
	reviewsPerSecond = 200
	loadSeconds      = 15
	connections      = 20
)

// guard times updates of one StatefulSet under the guard, and of its twin under a webhook that does
// nothing. It then loads the guard alone, for its memory.
func (b *bench) guard(context.Context) error {
	server, err := b.apiServer()
	if err != nil {
		return err
	}
	idle := serveWebhook("")
	defer idle.Close()
	guard, url, err := b.startGuard(idle)
	if err != nil {
		return err
	}
	defer stop(guard)
	for name, url := range map[string]string{"idle": idle.URL, "guard": url} {
		remove, err := server.register(name, url, idle.ca)
		if err != nil {
			return err
		}
		defer remove()
		if _, err := server.send("POST", setsPath, jsonType, twin(name)); err != nil {
			return err
		}
	}
	review, err := awaitBoth(server, idle)
	if err != nil {
		return err
	}

	results := table{{"Update", "Webhook that does nothing", "Guard", "Ratio"}}
	var ratios []float64
	for _, update := range []struct {
		name string
		edit func(container map[string]any, count int)
	}{
		{"A new image", func(container map[string]any, count int) { container["image"] = fmt.Sprint("postgres:17.", count) }},
		{"Variables in another order", rotateVariables},
	} {
		updates := func(name string) sampler {
			count := 0
			return server.timed("PUT", setsPath+"/"+name, jsonType, func() []byte {
				next := twin(name)
				count++
				update.edit(first(next, "spec", "template", "spec", "containers"), count)
				body, _ := json.Marshal(next) // It came from JSON.
				return body
			})
		}
		medians, err := race(b.rounds*updatesPerRound, updates("idle"), updates("guard"))
		if err != nil {
			return err
		}
		ratios = append(ratios, medians[1].Seconds/medians[0].Seconds)
		results.add(update.name, duration(medians[0].Seconds), duration(medians[1].Seconds), figure(ratios[len(ratios)-1]))
	}
	results.print("An update under the guard")
	b.atMost(1.1, "A guarded update, against one under a webhook that does nothing", ratios...)

	client := idle.Client()
	client.Transport.(*http.Transport).MaxIdleConnsPerHost = connections
	answerTime, rate, err := load(endpoint{client, url}, review)
	if err != nil {
		return err
	}
	peak, err := peakMemory(guard)
	table{{"Reviews a second", "Time to answer", "Peak memory"}, {figure(rate), duration(answerTime), size(peak)}}.print("The guard under load")
	b.atMost(30, fmt.Sprint("The guard's MiB at ", reviewsPerSecond, " reviews a second"), peak/(1<<20))
	return err
}

// startGuard lends it the idle webhook's certificate, so that both do the same work for TLS.
func (b *bench) startGuard(idle *webhook) (*exec.Cmd, string, error) {
	key, err := x509.MarshalPKCS8PrivateKey(idle.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return nil, "", err
	}
	both := filepath.Join(b.scratch, "guard.pem")
	if err := os.WriteFile(both, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), idle.ca...), 0o600); err != nil {
		return nil, "", err
	}
	guard := exec.Command(b.program("permadiff"), "guard", "--listen", "127.0.0.1:0", "--tls-cert", both, "--tls-key", both)
	url, err := launch(guard, "serving the webhook at ")
	return guard, url, err
}

func twin(name string) *object {
	set := builtIn(statefulSetManifest)
	set.SetName(name)
	set.SetLabels(map[string]string{"bench": name, "permadiff/guard": "enforce"})
	return set
}

// rotateVariables never gives the manifest's own order, nor the same one twice running.
func rotateVariables(container map[string]any, count int) {
	env := container["env"].([]any)
	cut := 1 + count%(len(env)-1)
	container["env"] = slices.Concat(env[cut:], env[:cut])
}

// awaitBoth waits until the API server calls both webhooks, and returns a review of a needless update.
func awaitBoth(server endpoint, idle *webhook) (review []byte, err error) {
	err = until("both webhooks are called", func() (bool, error) {
		var answers []string
		for _, name := range []string{"idle", "guard"} {
			reordered := twin(name)
			rotateVariables(first(reordered, "spec", "template", "spec", "containers"), 0)
			answer, err := server.send("PUT", setsPath+"/"+name+"?dryRun=All", jsonType, reordered)
			if err != nil {
				return false, err
			}
			answers = append(answers, string(answer))
		}
		select {
		case review = <-idle.reviews:
		default:
		}
		return bytes.Contains(review, []byte(`"dryRun":true`)) && strings.Contains(answers[1], `"generation":1,`), nil
	})
	return bytes.ReplaceAll(review, []byte(`"dryRun":true`), []byte(`"dryRun":false`)), err
}

// load sends reviews at a steady rate, and returns the median time of one and the rate reached.
func load(guard endpoint, review []byte) (seconds, rate float64, err error) {
	if answer, err := guard.send("POST", "", jsonType, json.RawMessage(review)); !bytes.Contains(answer, []byte("JSONPatch")) {
		return 0, 0, errors.Join(err, errors.New("the guard did not keep the template"))
	}
	send := guard.timed("POST", "", jsonType, func() []byte { return review })
	samples := make([]sample, reviewsPerSecond*loadSeconds)
	failures := make([]error, connections)
	var senders sync.WaitGroup
	start := time.Now()
	for sender := range failures {
		senders.Add(1)
		go func() {
			defer senders.Done()
			for index := sender; index < len(samples) && failures[sender] == nil; index += connections {
				time.Sleep(time.Until(start.Add(time.Duration(index) * time.Second / reviewsPerSecond)))
				samples[index], failures[sender] = send()
			}
		}()
	}
	senders.Wait()
	return median(samples).Seconds, float64(len(samples)) / time.Since(start).Seconds(), errors.Join(failures...)
}
