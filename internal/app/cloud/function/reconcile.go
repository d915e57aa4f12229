package function

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

const (
	// windDownTime is kept back from Lambda's deadline, which kills without notice.
	windDownTime = 10 * time.Second
	// longestRun lets no more than two scheduled runs overlap.
	longestRun = 100 * time.Second

	workersVariable = "SATCHEL_BACKGROUND_WORKERS"
	defaultWorkers  = 2
)

// reconcileEvent asks to listen for a payment's late reply, to make a paid request, or to
// deliver an account's notifications. With none, as from the schedule, it asks for a run.
type reconcileEvent struct {
	Listen  *payment.Ref  `json:"listen,omitempty"`
	Fetch   *purchase.Job `json:"fetch,omitempty"`
	Deliver string        `json:"deliver,omitempty"`
}

// Reconcile answers the schedule and hand-offs. It never returns.
func Reconcile() {
	a := start()
	lambda.Start(func(ctx context.Context, event reconcileEvent) (report *payment.Report, err error) {
		invocation, _ := lambdacontext.FromContext(ctx)
		deadline, _ := ctx.Deadline()
		ctx, cancel := context.WithDeadline(edge.WithRequestID(ctx, invocation.AwsRequestID), deadline.Add(-windDownTime))
		defer cancel()

		if report, err = answer(ctx, a, event); err != nil {
			a.Log.ErrorContext(ctx, "reconciliation failed", "error", err)
			return nil, errors.New("reconciliation failed, and the log has the cause") // Lambda logs this unredacted.
		}
		return report, nil
	})
}

func answer(ctx context.Context, a *app.App, event reconcileEvent) (*payment.Report, error) {
	if err := a.Keys.Refresh(ctx); err != nil {
		return nil, err
	}
	scheduled := event == reconcileEvent{}
	if scheduled {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, longestRun)
		defer cancel()
	}
	// This invocation also delivers the events that its own work brings about.
	courier := a.Notify.NewCourier(ctx, deliveryLinger)
	a.Notify.HandOff = courier.HandOff
	defer courier.Wait()
	defer a.Wallets.Monitor.Wait()
	if scheduled {
		outboxErr := courier.StartDue()
		report, err := run(ctx, a)
		return report, errors.Join(err, outboxErr)
	}
	limit, err := strconv.Atoi(cmp.Or(os.Getenv(workersVariable), strconv.Itoa(defaultWorkers)))
	if err != nil || limit < 1 {
		return nil, errors.New(workersVariable + " must be a whole number above zero")
	}
	jobs := &jobs{app: a, courier: courier}
	return nil, workers{store: a.Store, log: a.Log, limit: limit, run: jobs.run, idle: courier.Idle}.take(ctx, event)
}

func run(ctx context.Context, a *app.App) (*payment.Report, error) {
	report, err := a.Reconcile(ctx)
	if err != nil && report.Checked == 0 {
		return nil, err // With no metrics, the alarm for a stopped reconciler goes off.
	}
	return &report, errors.Join(err, json.NewEncoder(os.Stdout).Encode(metrics(report, a.Config.DynamoDBTable, a.Now())))
}

// metrics is a log line in CloudWatch's embedded metric format. Each metric has
// a monthly price, so only those that alarms watch are declared as metrics.
func metrics(report payment.Report, table string, at time.Time) map[string]any {
	type fields = map[string]any
	return fields{
		"_aws": fields{
			"Timestamp": at.UnixMilli(),
			"CloudWatchMetrics": []fields{{
				"Namespace":  "Satchel",
				"Dimensions": [][]string{{"Table"}},
				"Metrics":    []fields{{"Name": "PaymentsChecked", "Unit": "Count"}, {"Name": "PaymentsUnknownOverAnHour", "Unit": "Count"}},
			}},
		},
		"Table":                     table,
		"PaymentsDue":               report.Due,
		"PaymentsChecked":           report.Checked,
		"PaymentsResolved":          report.Resolved,
		"PaymentsUnknownOverAnHour": report.Overdue,
	}
}
