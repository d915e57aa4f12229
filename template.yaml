AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Satchel lets AI agents use a Lightning wallet, within its owner's limits.

Parameters:
  Administrator:
    Type: String
    Default: ""
    Description: The administrator's Nostr public key, npub or hex. If empty, use `satchel admin claim` afterwards.
    AllowedPattern: ^(npub1[a-z0-9]{58}|[0-9a-fA-F]{64})?$
    ConstraintDescription: must be a public key, starting with npub1 or in hex, and never an nsec
  Registration:
    Type: String
    Default: ""
    AllowedValues: ["", open, closed]
    Description: Fixes whether anyone may make an account. If empty, it starts closed and an administrator can open it.
  DomainName:
    Type: String
    Default: ""
    Description: Optional domain, such as pay.example.com. Changing it later ends all tokens and passkeys.
    AllowedPattern: ^([a-z0-9-]+(\.[a-z0-9-]+)+)?$
    ConstraintDescription: must be a domain in lower case, with no https:// and no path
  HostedZoneId:
    Type: String
    Default: ""
    Description: The domain's Route 53 zone, if it has one. The stack then makes the DNS record and the certificate.
  CertificateArn:
    Type: String
    Default: ""
    Description: The domain's certificate in this region, if the stack is not to make one.
  MailFrom:
    Type: String
    Default: ""
    Description: Optional address, verified in SES, that approval codes and notifications are sent from.
    AllowedPattern: ^([^\s@<>]+@[^\s@<>]+)?$
    ConstraintDescription: must be a bare address, such as satchel@example.com
  PriceSources:
    Type: String
    Default: ""
    Description: Optional NAME=URL pairs, with commas between, that replace the default sources of bitcoin prices.
    AllowedPattern: ^((coinbase|kraken|mempool|bitstamp)=https?://[^,/\s]+/?(,|$))*$
    ConstraintDescription: must be like mempool=https://mempool.example.com,kraken=https://api.kraken.com
  AlarmEmail:
    Type: String
    Default: ""
    Description: Optional address that alarms are sent to.
  RequestsPerSecond:
    Type: Number
    Default: 50
    MinValue: 1
    Description: The gateway's throttle for each route, which bounds the bill.
  BackgroundWorkers:
    Type: Number
    Default: 2
    MinValue: 1
    MaxValue: 50
    Description: How many invocations take background work. Raise it only with the account's Lambda concurrency.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [7, 14, 30, 60, 90, 180, 365]

Rules:
  DomainHasCertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Or [!Not [!Equals [!Ref HostedZoneId, ""]], !Not [!Equals [!Ref CertificateArn, ""]]]
        AssertDescription: A DomainName needs a HostedZoneId or a CertificateArn.

Conditions:
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  HasZone: !And [!Condition HasDomain, !Not [!Equals [!Ref HostedZoneId, ""]]]
  MakesCertificate: !And [!Condition HasZone, !Equals [!Ref CertificateArn, ""]]
  HasMail: !Not [!Equals [!Ref MailFrom, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [arm64]
    MemorySize: 256
    Timeout: 30
    LoggingConfig:
      LogGroup: !Ref Logs
      LogFormat: JSON
      SystemLogLevel: WARN # Lambda's own lines for each call would double the cost of logs.
    Environment:
      Variables:
        GOMAXPROCS: "1" # A function has less than one core, and a second thread only spins.
        GOGC: "400" # Memory is paid for anyway, and a start then needs no collection.
        GOMEMLIMIT: 90MiB # So that garbage never takes the smallest function past its memory.
        SATCHEL_ENDPOINT: !If [HasDomain, !Sub "https://${DomainName}", !GetAtt Gateway.ApiEndpoint]
        SATCHEL_DYNAMODB_TABLE: !Ref Table
        SATCHEL_KEY_SECRET: !Ref Key
        SATCHEL_ADMIN: !Ref Administrator
        SATCHEL_REGISTRATION: !Ref Registration
        SATCHEL_PRICE_SOURCE: !Ref PriceSources
        AWS_ENDPOINT_URL_DYNAMODB: "" # `sam local` can set only the variables that are declared.

Resources:
  # The gateway is declared in full because SAM's implicit one depends on the
  # functions, which need its URL. It comes before them because `sam local`
  # otherwise looks only for implicit routes.
  Gateway:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP
      DisableExecuteApiEndpoint: !If [HasDomain, true, false]

  Stage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Gateway
      StageName: $default # Any other name is a path prefix, which breaks /.well-known.
      AutoDeploy: true
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestsPerSecond

  McpRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /api/mcp", Target: !Sub "integrations/${McpIntegration}" }
  McpPublicRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /api/mcp/{proxy+}", Target: !Sub "integrations/${McpIntegration}" }
  McpIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Gateway
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt McpFunction.Arn
      PayloadFormatVersion: "2.0"
  McpPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref McpFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  DiscoveryRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /.well-known/{proxy+}", Target: !Sub "integrations/${OAuthIntegration}" }
  RegisterRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /api/oauth/register", Target: !Sub "integrations/${OAuthIntegration}" }
  TokenRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /api/oauth/token", Target: !Sub "integrations/${OAuthIntegration}" }
  RevokeRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /api/oauth/revoke", Target: !Sub "integrations/${OAuthIntegration}" }
  OAuthIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Gateway
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt OAuthFunction.Arn
      PayloadFormatVersion: "2.0"
  OAuthPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref OAuthFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /api/{proxy+}", Target: !Sub "integrations/${ApiIntegration}" }
  AddressRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /.well-known/lnurlp/{proxy+}", Target: !Sub "integrations/${ApiIntegration}" }
  HealthRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /healthz", Target: !Sub "integrations/${ApiIntegration}" }
  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Gateway
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"
  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SignInRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "ANY /api/sign-in", Target: !Sub "integrations/${WebIntegration}" }
  PagesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: { ApiId: !Ref Gateway, RouteKey: "$default", Target: !Sub "integrations/${WebIntegration}" }
  WebIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Gateway
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt WebFunction.Arn
      PayloadFormatVersion: "2.0"
  WebPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref WebFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  Certificate:
    Type: AWS::CertificateManager::Certificate
    Condition: MakesCertificate
    Properties:
      DomainName: !Ref DomainName
      ValidationMethod: DNS
      DomainValidationOptions: [{ DomainName: !Ref DomainName, HostedZoneId: !Ref HostedZoneId }]
  Domain:
    Type: AWS::ApiGatewayV2::DomainName
    Condition: HasDomain
    Properties:
      DomainName: !Ref DomainName
      DomainNameConfigurations:
        - CertificateArn: !If [MakesCertificate, !Ref Certificate, !Ref CertificateArn]
          EndpointType: REGIONAL
          SecurityPolicy: TLS_1_2
  DomainMapping:
    Type: AWS::ApiGatewayV2::ApiMapping
    Condition: HasDomain
    Properties: { ApiId: !Ref Gateway, DomainName: !Ref Domain, Stage: !Ref Stage }
  DomainRecord:
    Type: AWS::Route53::RecordSet
    Condition: HasZone
    Properties:
      HostedZoneId: !Ref HostedZoneId
      Name: !Ref DomainName
      Type: A
      AliasTarget: { DNSName: !GetAtt Domain.RegionalDomainName, HostedZoneId: !GetAtt Domain.RegionalHostedZoneId }

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: l, AttributeType: S }
        - { AttributeName: p, AttributeType: B }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        # Lists across accounts in order of time, among them what is due.
        - IndexName: lists
          KeySchema:
            - { AttributeName: l, KeyType: HASH }
            - { AttributeName: p, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      TimeToLiveSpecification: { AttributeName: x, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  Key:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Seals the wallet secrets in Satchel's table. Without it no wallet can be reached.
      # Never edit this block: CloudFormation would generate another key over the one in use.
      GenerateSecretString:
        SecretStringTemplate: "{}"
        GenerateStringKey: key1
        PasswordLength: 64
        ExcludePunctuation: true

  # What every function needs. A transaction needs the actions of its parts.
  # Counters, lists, the hand-off and mail are given function by function, and none may scan.
  RecordsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref Key }
          - Effect: Allow
            Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
            Resource: !GetAtt Table.Arn
  MailPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasMail
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ses:SendEmail
            # Either the address or its domain may be the verified identity.
            Resource:
              - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:identity/*
              - !Sub arn:${AWS::Partition}:ses:${AWS::Region}:${AWS::AccountId}:configuration-set/*
            Condition: { StringEquals: { ses:FromAddress: !Ref MailFrom } }

  McpFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: MCP for agents
      CodeUri: bin/lambda/mcp
      Environment:
        Variables:
          SATCHEL_RECONCILE_FUNCTION: !Ref ReconcileFunction
          SATCHEL_MAIL_FROM: !Ref MailFrom
      Policies:
        - !Ref RecordsPolicy
        - Statement:
            - { Effect: Allow, Action: dynamodb:UpdateItem, Resource: !GetAtt Table.Arn }
            - { Effect: Allow, Action: dynamodb:Query, Resource: !Sub "${Table.Arn}/index/lists" }
            - { Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt ReconcileFunction.Arn }
        - !If [HasMail, !Ref MailPolicy, !Ref AWS::NoValue]

  OAuthFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Discovery, registration and tokens
      CodeUri: bin/lambda/oauth
      Environment:
        Variables:
          SATCHEL_RECONCILE_FUNCTION: !Ref ReconcileFunction
      Policies:
        - !Ref RecordsPolicy
        - Statement:
            - { Effect: Allow, Action: dynamodb:UpdateItem, Resource: !GetAtt Table.Arn }
            - { Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt ReconcileFunction.Arn }

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: The REST API and lightning addresses
      CodeUri: bin/lambda/api
      Environment:
        Variables:
          SATCHEL_RECONCILE_FUNCTION: !Ref ReconcileFunction
          SATCHEL_MAIL_FROM: !Ref MailFrom
      Policies:
        - !Ref RecordsPolicy
        - Statement:
            - { Effect: Allow, Action: dynamodb:UpdateItem, Resource: !GetAtt Table.Arn }
            - { Effect: Allow, Action: dynamodb:Query, Resource: !Sub "${Table.Arn}/index/lists" }
            - { Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt ReconcileFunction.Arn }
        - !If [HasMail, !Ref MailPolicy, !Ref AWS::NoValue]

  WebFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Sign-in, consent and the web app
      CodeUri: bin/lambda/web
      Environment:
        Variables:
          SATCHEL_RECONCILE_FUNCTION: !Ref ReconcileFunction
          SATCHEL_MAIL_FROM: !Ref MailFrom
      Policies:
        - !Ref RecordsPolicy
        - Statement:
            - { Effect: Allow, Action: dynamodb:UpdateItem, Resource: !GetAtt Table.Arn }
            - { Effect: Allow, Action: dynamodb:Query, Resource: !Sub "${Table.Arn}/index/lists" }
            - { Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt ReconcileFunction.Arn }
        - !If [HasMail, !Ref MailPolicy, !Ref AWS::NoValue]

  ReconcileFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Settles unresolved payments, hears late replies, makes paid requests, sends notifications and ends idle connections
      CodeUri: bin/lambda/reconcile
      Environment:
        Variables:
          SATCHEL_MAIL_FROM: !Ref MailFrom
          SATCHEL_BACKGROUND_WORKERS: !Ref BackgroundWorkers
      MemorySize: 128 # It mostly waits.
      Timeout: 900 # A worker takes jobs for about 8 minutes, and the last may need nearly 7.
      # The next scheduled run does whatever a lost or failed invocation did not.
      EventInvokeConfig: { MaximumEventAgeInSeconds: 180, MaximumRetryAttempts: 0 }
      Events:
        EveryMinute:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }
      Policies:
        - !Ref RecordsPolicy
        - Statement:
            - { Effect: Allow, Action: dynamodb:UpdateItem, Resource: !GetAtt Table.Arn }
            - { Effect: Allow, Action: dynamodb:Query, Resource: !Sub "${Table.Arn}/index/lists" }
        - !If [HasMail, !Ref MailPolicy, !Ref AWS::NoValue]

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties: { RetentionInDays: !Ref LogRetentionDays }
  # A tool's internal error is an HTTP 200, so only the log shows it.
  LoggedErrors:
    Type: AWS::Logs::MetricFilter
    Properties:
      LogGroupName: !Ref Logs
      FilterPattern: '{ $.level = "ERROR" }'
      MetricTransformations: [{ MetricNamespace: Satchel, MetricName: !Sub "${AWS::StackName}-LoggedErrors", MetricValue: "1" }]

  Alarms:
    Type: AWS::SNS::Topic
  AlarmsByMail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: { TopicArn: !Ref Alarms, Protocol: email, Endpoint: !Ref AlarmEmail }
  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Satchel logged an error. Search its log group for level ERROR.
      Namespace: Satchel
      MetricName: !Sub ${AWS::StackName}-LoggedErrors
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]
  GatewayErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Requests are ending in 5xx. A function may be crashing, timing out or throttled.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref Gateway }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]
  ReconcilerStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The reconciler has not finished a run for 15 minutes. Unresolved payments keep their holds.
      Namespace: Satchel
      MetricName: PaymentsChecked
      Dimensions: [{ Name: Table, Value: !Ref Table }]
      Statistic: SampleCount
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]
  UnknownPaymentsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A payment has been UNKNOWN for over an hour. Its owner can settle it from the wallet's history.
      Namespace: Satchel
      MetricName: PaymentsUnknownOverAnHour
      Dimensions: [{ Name: Table, Value: !Ref Table }]
      Statistic: Maximum
      # An old payment is counted when it is checked, which may be only hourly.
      Period: 900
      EvaluationPeriods: 5
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

Outputs:
  McpUrl:
    Description: Give this URL to an MCP client.
    Value: !If [HasDomain, !Sub "https://${DomainName}/api/mcp", !Sub "${Gateway.ApiEndpoint}/api/mcp"]
  WebUrl:
    Description: Sign in here, and add a wallet.
    Value: !If [HasDomain, !Sub "https://${DomainName}/wallet", !Sub "${Gateway.ApiEndpoint}/wallet"]
  DomainTarget:
    Condition: HasDomain
    Description: Without a hosted zone, point the domain's CNAME here.
    Value: !GetAtt Domain.RegionalDomainName
  TableName:
    Description: For satchel's --dynamodb-table.
    Value: !Ref Table
  KeySecret:
    Description: For satchel's --key-secret.
    Value: !Ref Key
  LogGroup:
    Description: The log of all functions.
    Value: !Ref Logs
