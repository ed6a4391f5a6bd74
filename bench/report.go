package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

// A measurement is one contender under one workload, with a sample for each round.
type measurement struct {
	workload, contender string
	run                 runner
	samples             []sample
}

func (m *measurement) each(figure func(sample) float64) (values spread) {
	for _, s := range m.samples {
		values = append(values, figure(s))
	}
	return values
}

func (m *measurement) rates() spread {
	return m.each(func(s sample) float64 { return s.perSecond })
}

// A spread is one figure from every round.
type spread []float64

func (s spread) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s spread) format(decimals int) string {
	return fmt.Sprintf("%.*f (%.*f to %.*f)", decimals, s.median(), decimals, slices.Min(s), decimals, slices.Max(s))
}

type report struct {
	setting      string
	measurements []*measurement
	bytesPerKey  int
	heapOnly     float64
	memory       float64
}

// interleave runs every measurement once in each round, forwards and backwards
// in turn, so that a machine that drifts favours nobody. Round 0 only warms
// up: a new backend is slow until it has touched the shared buffers that it needs.
func (r *report) interleave(ctx context.Context, all []*measurement, warmUp time.Duration) error {
	r.measurements = append(r.measurements, all...)
	for round := 0; round <= *rounds; round++ {
		length := *duration
		if round == 0 {
			length = warmUp
		}
		fmt.Printf("round %d of %d:", round, *rounds)
		for _, m := range all {
			s, err := m.run(ctx, length)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", m.workload, m.contender, err)
			}
			if round > 0 {
				m.samples = append(m.samples, s)
			}
			fmt.Printf(" %.0f", s.perSecond)
		}
		fmt.Println()
		slices.Reverse(all)
	}
	return nil
}

func (r *report) find(workload, contender string) *measurement {
	return r.measurements[slices.IndexFunc(r.measurements, func(m *measurement) bool {
		return m.workload == workload && m.contender == contender
	})]
}

func (r *report) print() {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()

	fmt.Fprintf(out, "\n%s\n\nworkload\tcontender\tper second\tp50 ms\tp99 ms\n", r.setting)
	for _, m := range r.measurements {
		p50 := m.each(func(s sample) float64 { return s.p50.Seconds() * 1000 })
		p99 := m.each(func(s sample) float64 { return s.p99.Seconds() * 1000 })
		fmt.Fprintf(out, "%s\t%s\t%s\t%.1f\t%.1f\t%s\n", m.workload, m.contender, m.rates().format(0), p50.median(), p99.median(), m.samples[0].note)
	}

	// Ratios are taken within each round, between runs that were seconds apart.
	fmt.Fprint(out, "\nratio\tmedian (range)\ttarget\n")
	ratio := func(name string, a, b *measurement, target float64) {
		ratios := a.rates()
		for i, s := range b.samples {
			ratios[i] /= s.perSecond
		}
		fmt.Fprintf(out, "%s\t%s\t%s\n", name, ratios.format(2), verdict(target, ratios.median() >= target))
	}
	against := func(workload, other string, target float64) {
		ratio(workload+": service / "+other, r.find(workload, service), r.find(workload, other), target)
	}
	against("spread", floor, 0.60)
	against("spread", floorAt16, 0)
	against("spread", lookUp, 1.10)
	against("spread", unprotected, 0)
	against("spread", batched, 0)
	against("hot product", floor, 0.55)
	against("hot product", floorAt16, 0)
	against("hot product", unprotected, 0)
	against("storm of twins", unprotected, 0)
	ratio("service: replays / new orders", r.find("replays", service), r.find("spread", service), 5)
	if *many > 0 {
		for _, workload := range sizeWorkloads {
			ratio(fmt.Sprintf("%s: %d stored / %d", workload, *many, *few), r.find(workload, stored(*many)), r.find(workload, stored(*few)), 0.85)
		}
	}
	fmt.Fprintf(out, "\nserver memory, MiB\t%.0f\t%s\nbytes per key\t%d\n", r.memory, verdict(64, r.memory < 64), r.bytesPerKey)
	fmt.Fprintf(out, "heap-only key updates\t%.1f%%\n", 100*r.heapOnly)
}

func verdict(target float64, met bool) string {
	switch {
	case target == 0:
		return ""
	case met:
		return fmt.Sprint(target, " met")
	default:
		return fmt.Sprint(target, " MISSED")
	}
}
