package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"extauthz/internal/sidecar"
	"extauthz/internal/timerslack"
	"extauthz/pkg/redislimit"
)

// defaultAdmin is where serve listens for the admin commands, and so where they call.
const defaultAdmin = "127.0.0.1:9193"

// This cannot wait for Cobra, since Relax must run on the first thread.
func init() {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		timerslack.Relax()
	}
}

func serveCommand() *cobra.Command {
	var c sidecar.Config
	var logFormat string
	var logLevel slog.Level
	command := &cobra.Command{
		Use:   "serve --rules PATH",
		Short: "Answer Envoy's checks",
		Long: `Answer Envoy's checks until SIGTERM or SIGINT. The rules are reloaded when they change, and on SIGHUP.

Each flag is also a variable: --redis-password-file is EXTAUTHZ_REDIS_PASSWORD_FILE. The flag wins.`,
		Example: `  extauthz serve --rules rules.yaml
  extauthz serve --rules /etc/extauthz --redis redis://redis:6379 --listen 0.0.0.0:9191`,
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error { return flagsFromEnvironment(command.Flags()) },
		RunE: func(command *cobra.Command, _ []string) error {
			options := &slog.HandlerOptions{Level: logLevel}
			switch strings.ToLower(logFormat) {
			case "text":
				c.Log = slog.New(slog.NewTextHandler(os.Stderr, options))
			case "json":
				c.Log = slog.New(slog.NewJSONHandler(os.Stderr, options))
			default:
				return usageError{fmt.Errorf("--log-format is %q, want text or json", logFormat)}
			}
			c.Version = version()
			ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			err := sidecar.Run(ctx, c)
			if errors.As(err, &sidecar.ConfigError{}) {
				return usageError{err}
			}
			return err
		},
	}
	f := command.Flags()
	f.SortFlags = false
	f.StringVar(&c.Rules, "rules", "", "rules file, or folder of .yaml files, at `PATH`")
	f.StringVar(&c.Listen, "listen", "127.0.0.1:9191", "`ADDR` for Envoy's checks and access logs, or unix:PATH")
	f.StringVar(&c.Metrics, "metrics", "127.0.0.1:9192", "`ADDR` for /metrics, /healthz and /readyz")
	f.StringVar(&c.Admin, "admin", defaultAdmin, "`ADDR` for the admin page and API; off loopback it needs a token")
	f.StringVar(&c.AdminTokenFile, "admin-token-file", "", "`FILE` holding the admin token")
	f.StringVar(&c.Redis, "redis", "", "redis://, rediss:// or unix:// `URL`; without it, this process counts by itself")
	f.StringVar(&c.RedisPrefix, "redis-prefix", redislimit.DefaultPrefix, "`TEXT` that starts every key's name")
	f.DurationVar(&c.RedisTimeout, "redis-timeout", redislimit.DefaultTimeout, "how long a request waits for Redis before on_error decides")
	f.StringVar(&c.RedisPasswordFile, "redis-password-file", "", "`FILE` holding Redis's password, read at each new connection")
	f.StringVar(&c.RedisCA, "redis-ca", "", "PEM `FILE` of the CAs that sign Redis's certificate")
	f.StringVar(&c.RedisCert, "redis-cert", "", "PEM `FILE` of a client certificate for Redis")
	f.StringVar(&c.RedisKey, "redis-key", "", "PEM `FILE` of its key")
	f.StringVar(&c.KeySecretFile, "key-secret-file", "", "`FILE` holding a secret that keys callers' ids; the same on every sidecar")
	f.StringVar(&c.TLSCert, "tls-cert", "", "PEM `FILE` of a certificate for --listen")
	f.StringVar(&c.TLSKey, "tls-key", "", "PEM `FILE` of its key")
	f.StringVar(&c.TLSClientCA, "tls-client-ca", "", "PEM `FILE` of the CAs that must have signed Envoy's certificate")
	f.StringVar(&logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
	f.TextVar(&logLevel, "log-level", slog.LevelInfo, "least `LEVEL` to log: debug, info, warn or error")
	cobra.CheckErr(command.MarkFlagRequired("rules"))
	command.MarkFlagsRequiredTogether("redis-cert", "redis-key")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return command
}

// flagsFromEnvironment sets each flag that was not given from its EXTAUTHZ_ variable.
func flagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "EXTAUTHZ_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed {
			if setErr := flags.Set(f.Name, value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, setErr))
			}
		}
	})
	return err
}
