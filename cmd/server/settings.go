package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"example.com/pointshop/internal/idempotency"
	"example.com/pointshop/internal/voucher"
)

// settings are what the server needs to serve. The other commands read only the variables that they use.
type settings struct {
	databaseURL    string
	addr           string
	jwtSecret      []byte
	demo           bool
	keyTTL         time.Duration
	requestTimeout time.Duration
	migrate        bool
	metricsAddr    string
	corsOrigins    []string
	logLevel       slog.Level
	supplier       voucher.Config
}

func readSettings() (s settings, err error) {
	var errs [14]error
	s.databaseURL, errs[0] = databaseURL()
	s.addr, errs[1] = listenAddr()
	s.demo, errs[2] = setting("DEMO", false, strconv.ParseBool, "true or false")
	s.jwtSecret, errs[3] = jwtSecret(!s.demo)
	s.keyTTL, errs[4] = durationSetting("IDEMPOTENCY_TTL", idempotency.DefaultTTL, 10*365*24*time.Hour)
	s.requestTimeout, errs[5] = durationSetting("REQUEST_TIMEOUT", idempotency.DefaultTimeout, time.Hour)
	s.migrate, errs[6] = setting("MIGRATE", true, strconv.ParseBool, "true or false")
	s.metricsAddr, errs[7] = setting("METRICS_ADDR", "", parseAddr, "a host and port, such as 127.0.0.1:9090")
	s.corsOrigins, errs[8] = setting("CORS_ORIGINS", nil, parseOrigins, "* or origins with commas between, such as https://shop.example.com")
	s.logLevel, errs[9] = setting("LOG_LEVEL", slog.LevelInfo, parseLevel, "debug, info, warn or error")
	s.supplier.URL, s.supplier.Token, errs[10] = supplierAccount()
	s.supplier.Timeout, errs[11] = durationSetting("SUPPLIER_TIMEOUT", 6*time.Second, time.Hour)
	s.supplier.Patience, errs[12] = durationSetting("SUPPLIER_PATIENCE", 15*time.Minute, 365*24*time.Hour)
	s.supplier.Rate, errs[13] = setting("SUPPLIER_RATE", 0, parseRate, "the most calls a second, as a number from 0.1 to 10000 with no unit")
	return s, cmp.Or(errs[:]...)
}

func databaseURL() (string, error) {
	value := strings.TrimSpace(os.Getenv("DATABASE_URL"))
	if value == "" {
		return "", errors.New("DATABASE_URL is not set; it looks like postgres://user:password@host:5432/name")
	}
	return value, nil
}

func listenAddr() (string, error) {
	return setting("ADDR", "127.0.0.1:8080", parseAddr, "a host and port, such as 127.0.0.1:8080 or :8080")
}

func jwtSecret(required bool) ([]byte, error) {
	const least = 32 // HS256 needs a key as long as its hash.
	secret := os.Getenv("JWT_SECRET")
	if len(secret) < least && (required || secret != "") {
		return nil, fmt.Errorf("JWT_SECRET must be set to %d bytes or more; `openssl rand -hex 32` makes one", least)
	}
	return []byte(secret), nil
}

// supplierAccount quotes neither value in its errors, since both may be secret.
func supplierAccount() (address, token string, err error) {
	address, token = strings.TrimSpace(os.Getenv("SUPPLIER_URL")), strings.TrimSpace(os.Getenv("SUPPLIER_TOKEN"))
	u, err := url.Parse(address)
	switch {
	case address == "" && token == "":
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || strings.ContainsAny(address, "?#"):
		return "", "", errors.New("SUPPLIER_URL must be an address such as https://supplier.example.com/v1, to go with SUPPLIER_TOKEN")
	case token == "" || strings.ContainsFunc(token, unicode.IsControl):
		return "", "", errors.New("SUPPLIER_TOKEN must be one line of text, to go with SUPPLIER_URL")
	}
	return address, token, nil
}

// setting parses the variable name, or returns fallback if it is empty. want
// completes the sentence "it must be ...".
func setting[T any](name string, fallback T, parse func(string) (T, error), want string) (T, error) {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return fallback, nil
	}
	value, err := parse(text)
	if err != nil {
		return fallback, fmt.Errorf("%s is %q; it must be %s", name, text, want)
	}
	return value, nil
}

func durationSetting(name string, fallback, most time.Duration) (time.Duration, error) {
	const least = 10 * time.Millisecond // A timeout that rounds to 0 ms would mean no timeout to PostgreSQL.
	return setting(name, fallback, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if d < least || d > most {
			return 0, strconv.ErrRange
		}
		return d, err
	}, fmt.Sprintf("a duration from %s to %.0fh, with its unit: ms, s, m or h", least, most.Hours()))
}

func parseRate(text string) (float64, error) {
	rate, err := strconv.ParseFloat(text, 64)
	if 0.1 <= rate && rate <= 10_000 {
		return rate, err
	}
	return 0, strconv.ErrRange
}

func parseAddr(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return text, err
}

func parseOrigins(text string) ([]string, error) {
	origins := strings.Fields(strings.ReplaceAll(text, ",", " "))
	for i, origin := range origins {
		origin = strings.TrimSuffix(origin, "/") // A browser's address bar adds the slash.
		u, err := url.Parse(origin)
		if origin != "*" && (err != nil || origin != u.Scheme+"://"+u.Host) {
			return nil, strconv.ErrSyntax
		}
		origins[i] = origin
	}
	return origins, nil
}

func parseLevel(text string) (level slog.Level, err error) {
	err = level.UnmarshalText([]byte(text))
	return level, err
}
