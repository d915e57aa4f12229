package contract_test

// accessTable is written by hand, from the manual's rules and not from the code.
//
// A row is an operation, the MCP faces that it has (t: a listed tool, p: listed
// at the public URL only, x: listed with the write scope only, r: api_read,
// w: api_write; with any of them it can be called by name), and what each caller
// gets on REST and on each of those faces:
//
//	y  it runs          U  UNAUTHENTICATED   S  SCOPE_REQUIRED
//	F  FORBIDDEN        N  NOT_FOUND         W  WALLET_NOT_FOUND
//
// The callers, in groups:
//
//	anonymous
//	a user's connection with read; with write; with spend; API token; cookie
//	a VIEWER's connection with the role and every scope; cookie
//	the same for an OPERATOR
//	the same for an ADMIN; then a connection without the role; API token
//	on the user's things: the user's connection that was given another wallet;
//	  another account's connection; its cookie
const accessTable = `
get_instance_info             tr  y yyyyy yy yy yyyy yyy
resolve_lightning_address     pr  y yyyyy yy yy yyyy yyy
check_address_availability    pr  y yyyyy yy yy yyyy yyy
request_address_invoice       pr  y yyyyy yy yy yyyy yyy
verify_address_payment        pr  y yyyyy yy yy yyyy yyy

wallet_get_balance            tr  U yyyyy yy yy yyyy WWW
wallet_lookup_invoice         tr  U yyyyy yy yy yyyy WWW
wallet_list_invoices          xr  U yyyyy yy yy yyyy WWW
wallet_list_transactions      tr  U yyyyy yy yy yyyy WWW
wallet_payment_status         tr  U NNyyy yy yy yyNy NNN
wallet_list_payments          tr  U yyyyy yy yy yyyy yyy
wallet_get_policies           tr  U yyyyy yy yy yyyy yyy
decode_invoice                tr  U yyyyy yy yy yyyy yyy
lightning_address_get_invoice r   U yyyyy yy yy yyyy yyy
list_wallets                  tr  U yyyyy yy yy yyyy yyy
get_my_account                r   U yyyyy yy yy yyyy yyy
get_settings                  r   U yyyyy yy yy yyyy yyy
list_lightning_addresses      tr  U yyyyy yy yy yyyy yyy
get_lightning_address         r   U yyyyy yy yy yyyy NNN
list_address_invoices         r   U yyyyy yy yy yyyy NNN

list_users                    r   U FFFFF yy yy yyFy FFF
list_activity                 r   U FFFFF yy yy yyFy FFF
list_user_addresses           r   U FFFFF yy yy yyFy FFF

wallet_make_invoice           tw  U SySyy yy yy yyyy WWW
create_lightning_address      tw  U SySyy yy yy yyyy WWW
rename_wallet                 w   U SySyy yy yy yyyy WWW
set_default_wallet            w   U SySyy yy yy yyyy WWW
remove_wallet                 w   U SySyy yy yy yyyy WWW

wallet_pay_invoice            t   U SSySS yS yS ySyS WWS
wallet_send                   t   U SSySS yS yS ySyS WWS
wallet_request_budget         t   U SSySS yS yS ySyS yyS
l402_fetch                    t   U SSySS yS yS ySyS WWS

add_wallet                    -   U FFFFy Fy Fy FyFF FFy
replace_wallet_connection     -   U FFFFy Fy Fy FyFF FFW
update_wallet_rules           -   U FFFFy Fy Fy FyFF FFW
list_removed_wallets          -   U FFFFy Fy Fy FyFF FFy
restore_wallet                -   U FFFFy Fy Fy FyFF FFW
set_address_wallet            -   U FFFFy Fy Fy FyFF FFW
set_primary_address           -   U FFFFy Fy Fy FyFF FFN
delete_lightning_address      -   U FFFFy Fy Fy FyFF FFN
list_grants                   -   U FFFFy Fy Fy FyFF FFy
create_grant                  -   U FFFFy Fy Fy FyFF FFy
replace_grant_key             -   U FFFFy Fy Fy FyFF FFN
update_grant                  -   U FFFFy Fy Fy FyFF FFN
revoke_grant                  -   U FFFFy Fy Fy FyFF FFN
list_account_payments         -   U FFFFy Fy Fy FyFF FFy
resolve_payment               -   U FFFFy Fy Fy FyFF FFN
send_approval_code            -   U FFFFy Fy Fy FyFF FFN
approve_payment               -   U FFFFy Fy Fy FyFF FFN
deny_payment                  -   U FFFFy Fy Fy FyFF FFN
list_budget_requests          -   U FFFFy Fy Fy FyFF FFy
send_budget_code              -   U FFFFy Fy Fy FyFF FFN
answer_budget_request         -   U FFFFy Fy Fy FyFF FFN
set_paused                    -   U FFFFy Fy Fy FyFF FFy
set_daily_limit               -   U FFFFy Fy Fy FyFF FFy
set_currency                  -   U FFFFy Fy Fy FyFF FFy
set_account_limits            -   U FFFFy Fy Fy FyFF FFy
list_my_activity              -   U FFFFy Fy Fy FyFF FFy
request_email                 -   U FFFFy Fy Fy FyFF FFy
confirm_email                 -   U FFFFy Fy Fy FyFF FFy
remove_email                  -   U FFFFy Fy Fy FyFF FFy
create_webhook                -   U FFFFy Fy Fy FyFF FFy
list_webhooks                 -   U FFFFy Fy Fy FyFF FFy
set_webhook_events            -   U FFFFy Fy Fy FyFF FFN
test_webhook                  -   U FFFFy Fy Fy FyFF FFN
retry_webhook_delivery        -   U FFFFy Fy Fy FyFF FFN
delete_webhook                -   U FFFFy Fy Fy FyFF FFN
create_api_token              -   U FFFFy Fy Fy FyFF FFy

set_user_disabled             -   U FFFFF FF Fy FyFF FFF
set_address_disabled          -   U FFFFF FF Fy FyFF FFF
set_user_role                 -   U FFFFF FF FF FyFF FFF
update_settings               -   U FFFFF FF FF FyFF FFF
create_invitation             -   U FFFFF FF FF FyFF FFF
list_invitations              -   U FFFFF FF FF FyFF FFF
withdraw_invitation           -   U FFFFF FF FF FyFF FFF

sign_out_everywhere           -   U FFFFy Fy Fy FyFF FFy
`
