package edge

import "github.com/rs/cors"

// AnyOrigin lets pages of any origin use method on a route where no cookie counts.
func AnyOrigin(method string) *cors.Cors {
	return cors.New(cors.Options{
		AllowedOrigins: []string{"*"},
		AllowedMethods: []string{method},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{"WWW-Authenticate", "Retry-After", "X-Request-Id"},
		MaxAge:         7200,
	})
}
