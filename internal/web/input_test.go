package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A field reads the field v as one kind of value.
type field func(*Input) any

var (
	anID    field = func(in *Input) any { return in.ID("v") }
	aNumber field = func(in *Input) any { return in.Int("v", 1, MaxAmount) }
	aText   field = func(in *Input) any { return in.Text("v") }
	aNote   field = func(in *Input) any { return in.OptionalText("v") }
	aBool   field = func(in *Input) any { return in.Bool("v") }
)

// post sends body to a handler that responds with the value of its field.
func (read field) post(body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	Public(func(_ context.Context, in *Input) (Response, error) {
		value := read(in)
		if err := in.Err(); err != nil {
			return Response{}, err
		}
		return JSON(http.StatusOK, value)
	}).ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
	return response
}

// expectFault checks for a short 400 that names the field, and gives its cause in a user's words.
func (read field) expectFault(t *testing.T, body, name, cause string) {
	t.Helper()
	response := read.post(body)
	var problem struct {
		Errors []struct{ Field, Detail string }
	}
	json.Unmarshal(response.Body.Bytes(), &problem)
	causes := map[string]string{}
	for _, fault := range problem.Errors {
		causes[fault.Field] = fault.Detail
	}
	assert.Equal(t, http.StatusBadRequest, response.Code, "%.200s", body)
	assert.Contains(t, causes[name], cause, "%.200s gave %s", body, response.Body)
	assert.NotRegexp(t, `json:|jsontext|strconv|int64|unmarshal|\x{FFFD}`, response.Body.String())
	assert.Less(t, response.Body.Len(), 8<<10)
}

func TestBadValueIsRefusedWithItsCause(t *testing.T) {
	for _, c := range []struct {
		read   field
		cause  string
		values []string
	}{
		{anID, "1 to 64 ASCII", []string{`""`, `".."`, `"a b"`, `"a\u0000"`, `"a\n"`, `"컵"`, `"` + strings.Repeat("a", 65) + `"`}},
		{anID, "plain digits", []string{`7.0`, `1e3`, `["a"]`}},
		{aNumber, "whole number", []string{`0`, `-1`, `1.5`, `true`, `1.00000000000000001`, `1e999999999`, `""`, `"0x10"`, `"4/2"`,
			`1000000001`, `4611686018427387904`, `99999999999999999999`}},
		{aNumber, "thousands", []string{`"1,000"`, `"1.000"`}},
		{aText, "control", []string{`"a\u0000b"`, `"a\nb"`, `"a\u0085"`}},
		{aText, "double quotes", []string{`7`, `{}`}},
		{aText, "200 characters", []string{`"` + strings.Repeat("가", 201) + `"`}},
		{aText, "blank", []string{`""`, `" \u3000\u200b"`, `"\u3164"`, `"\u115f\u1160\uffa0"`, `"\u2800\ufe0f\u034f"`}},
		{aText, "required", []string{`null`}},
		{aBool, "true or false", []string{`"true"`, `1`}},
	} {
		for _, value := range c.values {
			c.read.expectFault(t, `{"v":`+value+`}`, "v", c.cause)
		}
	}
}

func TestTextThatBreaksOrReversesALineIsRefused(t *testing.T) {
	for _, r := range "\t\v\f\r\x1b\x7f\u0085\u2028\u2029\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u206a\u206f\ufff9\ufffb" {
		for _, read := range []field{aText, aNote} {
			read.expectFault(t, fmt.Sprintf(`{"v":"1 Test \u%04xStreet"}`, r), "v", fmt.Sprintf("has %U", r))
		}
	}
}

func TestWholeNumbersAsOtherToolsWriteThem(t *testing.T) {
	for _, price := range []string{`3000.0`, `3000.000`, `3e3`, `3.0E+3`, `"3000"`, `"3000.00"`, `" 3000 "`, `"03000"`} {
		assert.Equal(t, "3000\n", aNumber.post(`{"v":`+price+`}`).Body.String(), price)
	}
}

func TestMalformedBodiesAreRefusedByCause(t *testing.T) {
	var manyFields strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&manyFields, `"f%d":1,`, i)
	}
	for body, want := range map[string][2]string{
		"":                                  {"v", "required"},
		"null":                              {"body", "JSON object"},
		"[]":                                {"body", "JSON object"},
		"v=1":                               {"body", "line 1, column 1"},
		"{\n  \"v\": 1,\n}":                 {"body", "trailing comma"},
		"{\n“v”: 1}":                        {"body", "line 2, column 1"},
		`{"v":1}{}`:                         {"body", "trailing comma or text"},
		`{"v":`:                             {"body", "valid JSON"},
		`{"v":1,"v":1}`:                     {"v", "more than once"},
		`{"V":1,"v":1}`:                     {"V", "takes v"},
		`{"v":"\ud800"}`:                    {"body", "valid JSON"},
		"{\"v\":\"a\x00\"}":                 {"body", "valid JSON"},
		"{\"v\":\"\xc7\xd1\"}":              {"body", "not UTF-8"}, // EUC-KR
		"{\"v\":\"caf\xe9\"}":               {"body", "not UTF-8"}, // Windows-1252
		"\xff\xfe{\x00}\x00":                {"body", "not UTF-8"}, // UTF-16
		"{\x00}\x00":                        {"body", "in UTF-8"},  // UTF-16 with no mark
		strings.Repeat(`{"a":`, 13000):      {"body", "flat object"},
		"{" + manyFields.String() + `"":1}`: {"f0", "is not a field"},
	} {
		aNumber.expectFault(t, body, want[0], want[1])
	}
}

func TestBodyMayBeExactlyAsLargeAsTheLimit(t *testing.T) {
	for size, status := range map[int]int{64 << 10: 200, 64<<10 + 1: 413} {
		assert.Equal(t, status, aNumber.post(fmt.Sprintf("%*s", size, `{"v":1}`)).Code)
	}
}
