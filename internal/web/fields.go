package web

import (
	"fmt"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/ident"
	"example.com/pointshop/internal/problem"
)

// MaxAmount limits prices, grants and supply. So every total is an integer that
// JavaScript can hold exactly.
const MaxAmount = 1_000_000_000

const maxText = 200 // This counts characters, and not bytes.

// Has reports whether an optional field was sent. Null counts as absent.
func (in *Input) Has(field string) bool {
	if !slices.Contains(in.askedFields, field) {
		in.askedFields = append(in.askedFields, field)
	}
	value, sent := in.fields[field]
	return sent && value.Kind() != jsontext.KindNull
}

// ID returns a required field that holds an id, as text or as an integer.
func (in *Input) ID(field string) (id string) {
	if raw := string(in.fields[field]); in.Has(field) && ident.IsInteger(raw) {
		id = raw
	} else if !in.decode(field, &id, "must be text in double quotes, or an integer in plain digits") {
		return ""
	}
	if id = strings.Trim(id, " \u00a0"); !ident.Valid(id) { // A pasted id often has spaces around it.
		in.reject(field, "must be "+ident.Rule)
	}
	return id
}

// OptionalID is like [Input.ID] for a field that may be absent (nil).
func (in *Input) OptionalID(field string) *string {
	if !in.Has(field) {
		return nil
	}
	return new(in.ID(field))
}

// Int returns a required field that holds a whole number from least to most.
func (in *Input) Int(field string, least, most int64) int64 {
	if !in.require(field) {
		return 0
	}
	if match := number.FindSubmatch(in.fields[field]); match != nil {
		// big.Rat is exact. A float would round 1.00000000000000001 to 1.
		exact, ok := new(big.Rat).SetString(string(match[1]) + string(match[2]))
		if ok && exact.IsInt() && exact.Num().IsInt64() && least <= exact.Num().Int64() && exact.Num().Int64() <= most {
			return exact.Num().Int64()
		}
	}
	in.reject(field, fmt.Sprintf("must be a whole number from %d to %d, with no separator between thousands", least, most))
	return 0
}

// number matches a JSON number of up to 40 digits, or digits in quotes. It does not match
// "1.000" in quotes, because in many countries that means a thousand.
var number = regexp.MustCompile(`^(?:([\d.]{1,40}(?:[eE][+-]?\d{1,2})?)|" *(\d{1,40})(?:\.00?)? *")$`)

// Bool returns a required field that holds true or false.
func (in *Input) Bool(field string) (b bool) {
	in.decode(field, &b, "must be true or false, with no quotes")
	return b
}

// Text returns a required field that holds a line of text, exactly as sent.
func (in *Input) Text(field string) string {
	text, ok := in.line(field)
	if ok && !strings.ContainsFunc(text, visible) {
		in.reject(field, "must not be blank")
	}
	return text
}

// OptionalText is like [Input.Text] for a field that may be blank, or absent (nil).
func (in *Input) OptionalText(field string) *string {
	if !in.Has(field) {
		return nil
	}
	text, _ := in.line(field)
	return &text
}

// Path returns a path parameter, percent-decoded once.
func (in *Input) Path(name string) string {
	value, _ := url.PathUnescape(in.request.PathValue(name)) // net/http has already refused bad escapes.
	return value
}

// Member returns the member whose data the request is about. That is the caller, unless
// the caller is an operator. Then it is the member in the path.
func (in *Input) Member() string {
	if in.Caller.Role != auth.Admin {
		return in.Caller.ID
	}
	member := in.Path("member")
	if !ident.ValidMember(member) {
		in.unreadable = problem.NotFound.New("There is no such member.")
		return ""
	}
	return member
}

// NewID returns a path parameter that names something to create.
func (in *Input) NewID(name string) string {
	id := in.Path(name)
	if !ident.Valid(id) {
		in.reject(name, "in the path must be "+ident.Rule)
	}
	return id
}

// NewMemberID is like [Input.NewID] for a member.
func (in *Input) NewMemberID(name string) string {
	id := in.Path(name)
	if !ident.ValidMember(id) {
		in.reject(name, "in the path must be "+ident.MemberRule)
	}
	return id
}

// Choice returns a query parameter that is one of choices, or "" if absent.
func (in *Input) Choice(name string, choices []string) string {
	value := in.filter(name)
	if value != "" && !slices.Contains(choices, value) {
		in.reject(name, "must be one of "+strings.Join(choices, ", "))
	}
	return value
}

func (in *Input) param(name string) string {
	in.askedQuery = append(in.askedQuery, name)
	if len(in.query[name]) > 1 {
		in.reject(name, "is sent more than once")
	}
	return in.query.Get(name)
}

func (in *Input) line(field string) (text string, ok bool) {
	switch {
	case !in.decode(field, &text, "must be text in double quotes"):
	case utf8.RuneCountInString(text) > maxText:
		in.reject(field, fmt.Sprintf("must be at most %d characters long", maxText))
	case strings.ContainsFunc(text, control):
		first, _ := utf8.DecodeRuneInString(text[strings.IndexFunc(text, control):])
		in.reject(field, fmt.Sprintf("must not contain line breaks, tabs or other control characters, and has %U; "+
			"pasted text may hide one, so type it again", first))
	default:
		return text, true
	}
	return "", false
}

// control reports whether r breaks a line, or changes how the text after it is shown.
// Such a character could reverse the rest of a parcel's label. The joiners and marks that
// Persian, Hebrew and emoji need are allowed, because they affect only their neighbours.
func control(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) ||
		('\u202a' <= r && r <= '\u202e') || // embeddings and overrides of direction
		('\u2066' <= r && r <= '\u206f') || // isolates, and switches for mirroring, shaping and digits
		('\ufff9' <= r && r <= '\ufffb') // annotations, which may hide text
}

// visible reports whether r shows anything by itself. Some letters and symbols do
// not, such as the Hangul filler and the Braille cell with no dots.
func visible(r rune) bool {
	return r != '\u2800' && !unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Mn, unicode.Other_Default_Ignorable_Code_Point)
}

func (in *Input) decode(field string, into any, rule string) bool {
	if !in.require(field) {
		return false
	}
	if err := json.Unmarshal(in.fields[field], into); err != nil {
		in.reject(field, rule)
		return false
	}
	return true
}

func (in *Input) require(field string) bool {
	if !in.Has(field) {
		in.reject(field, "is required")
		return false
	}
	return true
}
