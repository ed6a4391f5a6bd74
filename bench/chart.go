package main

import (
	"bytes"
	"fmt"
	"slices"
)

// svg draws the rates of new orders as bars, with a line for the range of the rounds.
func (r *report) svg() []byte {
	const left, longestBar, rowHeight = 170.0, 460.0, 24
	workloads := []string{"spread", "hot product", "storm of twins"}

	var most float64
	for _, m := range r.measurements {
		if slices.Contains(workloads, m.workload) {
			most = max(most, slices.Max(m.rates()))
		}
	}
	x := func(rate float64) float64 { return left + longestBar*rate/most }

	var body bytes.Buffer
	y := 36
	for _, workload := range workloads {
		y += rowHeight
		fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y, workload)
		for _, m := range r.measurements {
			if m.workload != workload {
				continue
			}
			y += rowHeight
			rates, colour := m.rates(), "#b6bec9"
			if m.contender == service {
				colour = "#1f7a5a"
			}
			fmt.Fprintf(&body, `<text x="%.0f" y="%d" text-anchor="end">%s</text>`, left-8, y, m.contender)
			fmt.Fprintf(&body, `<rect x="%.0f" y="%d" width="%.0f" height="18" fill="%s"/>`, left, y-14, x(rates.median())-left, colour)
			fmt.Fprintf(&body, `<path d="M%.0f %dH%.0f" stroke="#111"/>`, x(slices.Min(rates)), y-5, x(slices.Max(rates)))
			fmt.Fprintf(&body, `<text x="%.0f" y="%d">%.0f</text>`+"\n", x(slices.Max(rates))+8, y, rates.median())
		}
		y += rowHeight / 3
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="%d" font-family="sans-serif" font-size="13" fill="#111">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="26" font-size="15">Orders per second: the median, and the range of the rounds</text>
%s</svg>
`, y+12, body.Bytes())
}
