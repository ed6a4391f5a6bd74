package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// A job runs one measurement once, and returns a figure for each column of its table.
type job func(context.Context) ([]float64, error)

// A table is a set of measurements that run alternately.
type table struct {
	title   string
	rounds  int
	columns []string
	ratio   string   // This is the title of a column that divides a group's first row by each other row.
	groups  [][]*row // the rows of each workload
}

type row struct {
	workload, contender string
	run                 job
	figures             [][]float64 // by column, and then by round
}

func (t *table) add(part, workload, contender string, run job) {
	if !wanted(part) {
		return
	}
	i := slices.IndexFunc(t.groups, func(group []*row) bool { return group[0].workload == workload })
	if i < 0 {
		i, t.groups = len(t.groups), append(t.groups, nil)
	}
	t.groups[i] = append(t.groups[i], &row{workload, contender, run, make([][]float64, len(t.columns))})
}

func measureAll(ctx context.Context, tables ...*table) error {
	for _, t := range tables {
		if err := t.measure(ctx); err != nil {
			return err
		}
	}
	return nil
}

// measure runs every row once in each round, and then prints the table. It reverses the order
// after each round, so that a slow change in the machine's speed favours no row.
func (t *table) measure(ctx context.Context) error {
	rows := slices.Concat(t.groups...)
	if len(rows) == 0 {
		return nil
	}
	for round := range t.rounds {
		fmt.Fprintf(os.Stderr, "%s %s: round %d of %d\n", time.Now().Format(time.TimeOnly), t.title, round+1, t.rounds)
		for _, r := range rows {
			figures, err := r.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %s: %s: %w", t.title, r.workload, r.contender, err)
			}
			for i := range r.figures {
				r.figures[i] = append(r.figures[i], figures[i])
			}
		}
		slices.Reverse(rows)
	}
	t.print(t.title, func(r *row) bool { return r.contender != other })
	if slices.ContainsFunc(rows, func(r *row) bool { return r.contender == other }) {
		t.print(t.title+", against "+*otherBinary, func(r *row) bool { return r.contender == service || r.contender == other })
	}
	return nil
}

// print writes Markdown. A ratio compares the first column of two runs in the same round,
// which were only seconds apart.
func (t *table) print(title string, show func(*row) bool) {
	line := func(cells []string) { fmt.Println("|", strings.Join(cells, " | "), "|") }
	head := append([]string{"Workload", "Contender"}, t.columns...)
	if t.ratio != "" {
		head = append(head, t.ratio)
	}
	fmt.Printf("\n### %s\n\n", title)
	line(head)
	fmt.Println(strings.Repeat("|---", len(head)) + "|")

	for _, group := range t.groups {
		for _, r := range group {
			cells := make([]string, len(head))
			cells[0], cells[1] = r.workload, r.contender
			for i, column := range r.figures {
				cells[2+i] = format(median(column))
			}
			cells[2] = withRange(r.figures[0])
			if t.ratio != "" && r != group[0] {
				ratios := slices.Clone(group[0].figures[0])
				for round := range ratios {
					ratios[round] /= r.figures[0][round]
				}
				cells[len(cells)-1] = withRange(ratios)
			}
			if show(r) {
				line(cells)
			}
		}
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func p99(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)*99/100] }

func withRange(values []float64) string {
	if len(values) == 1 {
		return format(values[0])
	}
	return fmt.Sprintf("%s (%s to %s)", format(median(values)), format(slices.Min(values)), format(slices.Max(values)))
}

func format(value float64) string {
	switch n := int(value + 0.5); {
	case n >= 1000:
		return fmt.Sprintf("%s,%03d", format(float64(n/1000)), n%1000)
	case n >= 100 || float64(n) == value:
		return fmt.Sprint(n)
	case n >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}
