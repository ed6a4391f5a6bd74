package stacks

import (
	"context"
	"fmt"
	"net/http"

	"github.com/gin-gonic/gin"
	"gorm.io/gorm"

	"example.com/pointshop/examples/stacks/adapter"
)

type account struct {
	Member  string `gorm:"primaryKey"`
	Balance int64
}

type bonus struct{ Member string }

func (bonus) TableName() string { return "bonuses" }

// Gin is the service in gin with GORM. once comes from [adapter.Gin].
func (s Shop) Gin(once gin.HandlerFunc, pool *gorm.DB) http.Handler {
	router := gin.New()
	router.Use(gin.Recovery(), s.ginTimeout, once)

	router.POST("/orders", func(c *gin.Context) {
		ctx, member := c.Request.Context(), Member(c.Request)
		db := adapter.GORM(ctx, pool)

		var input Order
		if err := c.ShouldBindJSON(&input); err != nil || input.Points <= 0 {
			c.JSON(http.StatusBadRequest, gin.H{"message": "points must be positive"})
			return
		}
		order := Order{Member: member, Points: input.Points}
		err := db.Create(&order).Error
		if err == nil {
			err = s.FraudCheck(ctx)
		}
		if err != nil {
			_ = c.AbortWithError(http.StatusInternalServerError, err)
			return
		}

		debit := db.Model(&account{Member: member}).Where("balance >= ?", order.Points).
			Update("balance", gorm.Expr("balance - ?", order.Points))
		if debit.Error != nil {
			_ = c.AbortWithError(http.StatusInternalServerError, debit.Error)
			return
		}
		if debit.RowsAffected == 0 {
			c.JSON(http.StatusUnprocessableEntity, gin.H{"message": "not enough points"})
			return
		}

		_ = db.Transaction(func(tx *gorm.DB) error { // If the bonus fails, the order is still valid.
			if err := tx.Model(&account{Member: member}).Update("balance", gorm.Expr("balance + 1")).Error; err != nil {
				return err
			}
			return tx.Create(&bonus{member}).Error
		})
		c.Header("Location", fmt.Sprint("/orders/", order.ID))
		c.JSON(http.StatusCreated, order)
	})
	return router
}

func (s Shop) ginTimeout(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), s.Timeout)
	defer cancel()
	c.Request = c.Request.WithContext(ctx)
	c.Next()
}
