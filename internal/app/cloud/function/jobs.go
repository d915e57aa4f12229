package function

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

// roomTime is how long a paid request waits for the memory that others in its worker hold.
const roomTime = 165 * time.Second

// jobs does the work that is handed off to one invocation.
type jobs struct {
	app     *app.App
	courier *notify.Courier
	// fetching holds the IDs of paid requests, which are handed off again while they wait.
	fetching sync.Map
}

func (j *jobs) run(ctx context.Context, job reconcileEvent) error {
	if err := j.app.Keys.Refresh(ctx); err != nil {
		return err
	}
	switch {
	case job.Listen != nil:
		return j.app.Payments.Listen(ctx, *job.Listen)
	case job.Fetch != nil:
		return j.fetch(ctx, *job.Fetch)
	default:
		j.courier.Start(job.Deliver)
		return nil
	}
}

func (j *jobs) fetch(ctx context.Context, job purchase.Job) error {
	if _, running := j.fetching.LoadOrStore(job.ID, true); running {
		return nil
	}
	defer j.fetching.Delete(job.ID)
	for start := time.Now(); ; time.Sleep(pollEvery) {
		err := j.app.Purchases.Deliver(ctx, job)
		if !errors.Is(err, memory.ErrBusy) || time.Since(start) > roomTime || ctx.Err() != nil {
			return err
		}
		if err := j.app.Keys.Refresh(ctx); err != nil {
			return err
		}
	}
}
