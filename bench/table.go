package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A table's first row is its heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) print(title string) {
	if len(t) < 2 {
		return
	}
	fmt.Printf("\n## %s\n\n", title)
	for index, row := range t {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
		if index == 0 {
			fmt.Printf("|---|%s\n", strings.Repeat("--:|", len(row)-1))
		}
	}
}

// figure keeps two digits below 10 and three above, which is all that a benchmark can vouch for.
func figure(x float64) string {
	if x <= 0 {
		return "0"
	}
	digits := 3
	if x < 10 {
		digits = 2
	}
	decimals := digits - 1 - int(math.Floor(math.Log10(x)))
	return strconv.FormatFloat(x, 'f', max(decimals, 0), 64)
}

func duration(seconds float64) string {
	switch {
	case seconds < 1e-3:
		return figure(seconds*1e6) + " µs"
	case seconds < 1:
		return figure(seconds*1e3) + " ms"
	}
	return figure(seconds) + " s"
}

func size(bytes float64) string {
	if bytes < 1<<20 {
		return figure(bytes/(1<<10)) + " KiB"
	}
	return figure(bytes/(1<<20)) + " MiB"
}
