package stacks

import (
	"fmt"
	"net/http"

	"github.com/jmoiron/sqlx"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"example.com/pointshop/examples/stacks/adapter"
)

// Echo is the service in echo with sqlx. once comes from [adapter.Echo].
func (s Shop) Echo(once echo.MiddlewareFunc, pool *sqlx.DB) http.Handler {
	router := echo.New()
	router.Use(middleware.Recover(), middleware.ContextTimeout(s.Timeout), once)

	router.POST("/orders", func(c echo.Context) error {
		ctx, member := c.Request().Context(), Member(c.Request())
		db := adapter.SQLX(ctx, pool)

		var order Order
		if err := c.Bind(&order); err != nil || order.Points <= 0 {
			return echo.NewHTTPError(http.StatusBadRequest, "points must be positive")
		}
		if err := db.Get(&order, insertOrder, member, order.Points); err != nil {
			return err
		}
		if err := s.FraudCheck(ctx); err != nil {
			return err
		}

		result, err := db.Exec(debit, member, order.Points)
		if err != nil {
			return err
		}
		if debited, _ := result.RowsAffected(); debited == 0 {
			return echo.NewHTTPError(http.StatusUnprocessableEntity, "not enough points")
		}

		_ = sqlxBonus(db, member) // If the bonus fails, the order is still valid.
		c.Response().Header().Set("Location", fmt.Sprint("/orders/", order.ID))
		return c.JSON(http.StatusCreated, order)
	})
	return router
}

func sqlxBonus(db *sqlx.DB, member string) error {
	tx, err := db.Beginx()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after Commit
	for _, statement := range []string{addBonus, noteBonus} {
		if _, err := tx.Exec(statement, member); err != nil {
			return err
		}
	}
	return tx.Commit()
}
