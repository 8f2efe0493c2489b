package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's layout, in pixels.
const (
	labelWidth  = 220
	panelWidth  = 210
	panelGap    = 30
	headHeight  = 70
	rowHeight   = 26
	axisHeight  = 56
	chartMargin = 16
)

// The scale runs from 10^fastest to 10^slowest seconds.
const fastest, slowest = -6, 0

// chart draws a dot plot of the heats that are in sync, since an operator spends its life there.
// The scale is logarithmic, on which bars would mislead.
func chart(heats []heat) string {
	names := slices.DeleteFunc(slices.Clone(heats[0].names), func(name string) bool { return name == serdeJSON || isSteady(name) })
	typical := heats[len(heats)/2]
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(typical.seconds(a), typical.seconds(b)) })

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	text := func(x, y int, attributes, words string) {
		draw(`<text x="%d" y="%d" %s>%s</text>`, x, y, attributes, html.EscapeString(words))
	}
	rowY := func(row int) int { return headHeight + row*rowHeight + rowHeight/2 }
	bottom := headHeight + len(names)*rowHeight
	width := labelWidth + len(heats)*(panelWidth+panelGap)

	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">`, width, bottom+axisHeight)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	text(chartMargin, 28, `font-size="15" font-weight="bold"`, "Time to find that an object is in sync")
	text(chartMargin, bottom+44, `fill="#59636e"`, "Each grid line is ten times the last; further left is faster. DeepDerivative misses removals. Flux and kubectl diff include a server on loopback.")
	for row, name := range names {
		text(chartMargin, rowY(row)+4, fmt.Sprintf(`fill="%s"`, colour(name)), name)
	}
	for panel, h := range heats {
		left := labelWidth + panel*(panelWidth+panelGap)
		x := func(power float64) int { return left + int((power-fastest)/(slowest-fastest)*panelWidth) }
		title, _, _ := strings.Cut(h.pair.name, ",")
		text(left+panelWidth/2, headHeight-10, `text-anchor="middle" font-weight="bold"`, title)
		for power := fastest; power <= slowest; power++ {
			draw(`<path d="M%d %dV%d" stroke="#e3e7eb"/>`, x(float64(power)), headHeight, bottom)
			if unit, ok := map[int]string{-6: "µs", -3: "ms", 0: "s"}[power]; ok {
				text(x(float64(power)), bottom+16, `text-anchor="middle" fill="#59636e"`, "1 "+unit)
			}
		}
		for row, name := range names {
			dot := x(math.Log10(h.seconds(name)))
			draw(`<circle cx="%d" cy="%d" r="5" fill="%s"/>`, dot, rowY(row), colour(name))
			if dot < left+panelWidth*2/3 {
				text(dot+9, rowY(row)+4, `font-size="11"`, duration(h.seconds(name)))
			} else {
				text(dot-9, rowY(row)+4, `font-size="11" text-anchor="end"`, duration(h.seconds(name)))
			}
		}
	}
	draw(`</svg>`)
	return svg.String()
}

func colour(contender string) string {
	if strings.HasPrefix(contender, "permadiff") {
		return "#0969da"
	}
	return "#59636e"
}
