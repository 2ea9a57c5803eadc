// The parts of proto/baton/v1 that the dashboard uses, as protobuf JSON: a field at its zero value is left out, and
// 64-bit numbers, times and durations are strings.

interface Usage {
  modelCalls?: number;
  inputTokens?: string;
  cachedTokens?: string;
  outputTokens?: string;
  usd?: number;
  unpricedCalls?: number;
}

interface Run {
  runId: string;
  rootRunId: string;
  parentRunId?: string;
  sessionKey: string;
  agentId: string;
  label?: string;
  kind: string;
  status: string;
  request?: string;
  replies?: string[];
  error?: string;
  model?: string;
  usage?: Usage;
  totalUsage?: Usage;
  createTime: string;
  endTime?: string;
  activity?: string;
  phases?: { kind: string; startTime: string }[];
  approvals?: Approval[];
  origin?: string;
  revision?: number;
  receipt?: Receipt;
  resumesRunId?: string;
  resumedByRunId?: string;
  fromStart?: boolean;
  question?: string;
  output?: string;
  diff?: string;
  counts?: MapCounts;
  inMap?: boolean;
  key?: string;
  files?: StoredFile[];
  jobId?: string;
  finally?: FinallyStep[];
}

interface Approval {
  approvalId: string;
  runId: string;
  sessionKey: string;
  command: string;
  expireTime?: string;
}

interface FinallyStep {
  command?: string;
  exitCode?: number;
  output?: string;
}

interface Announcement {
  runId: string;
  childSessionKey: string;
  label?: string;
  status: string;
  result?: string;
  error?: string;
  duration?: string;
  receipt?: Receipt;
  progress?: string;
  usage?: Usage;
  finally?: FinallyStep[];
}

interface Session {
  sessionKey: string;
  agentId: string;
  label?: string;
  parentSessionKey?: string;
  status: string;
  model?: string;
  liveRunIds?: string[];
  messageCount?: number;
  totalUsage?: Usage;
  createTime: string;
  updateTime: string;
}

interface Message {
  seq?: number;
  runId?: string;
  createTime: string;
  user?: { text?: string; sender?: string };
  agent?: { text?: string; fromSessionKey: string; kind?: string };
  model?: ModelMessage;
  toolResult?: ToolResult;
  announcement?: Announcement;
  skill?: { name: string; text?: string };
  notice?: { text?: string };
  summary?: { text?: string };
  files?: { files?: StoredFile[] };
  retraction?: object;
}

interface ModelMessage {
  text?: string;
  toolCalls?: ToolCall[];
  model?: string;
  usage?: Usage;
  truncated?: boolean;
}

interface ToolCall {
  callId?: string;
  tool?: string;
  arguments?: string;
}

interface ToolResult {
  callId?: string;
  tool?: string;
  output?: string;
  failed?: boolean;
}

interface LiveEvent {
  subscribed?: object;
  run?: Run;
  messagesAdded?: { messageCount?: number };
  text?: TextDelta;
  output?: CommandOutput;
}

interface TextDelta {
  runId: string;
  attemptId: string;
  offset?: number;
  text?: string;
}

interface Agent {
  agentId: string;
  name?: string;
  model?: string;
  fallbacks?: string[];
  isDefault?: boolean;
  skills?: { name: string }[];
}

interface Runner {
  runnerId: string;
  host?: string;
  slots?: number;
  busySlots?: number;
}

interface Channel {
  platform: string;
  account: string;
  username?: string;
  health: string;
  error?: string;
  holderHost?: string;
  pendingDeliveries?: number;
  failedDeliveries?: number;
}

interface Delivery {
  deliveryId: string;
  address: string;
  runId?: string;
  status: string;
  excerpt?: string;
  error?: string;
  createTime: string;
}

interface Pairing {
  code: string;
  platform: string;
  account: string;
  senderId: string;
  senderName?: string;
  approved?: boolean;
}

interface Receipt {
  toolCalls?: number;
  files?: string[];
  moreFiles?: boolean;
  commands?: { command?: string; exitCode?: number }[];
  commandCount?: number;
  interrupted?: string[];
  verified?: boolean;
  branch?: string;
}

interface MapCounts {
  total?: number;
  ok?: number;
  failed?: number;
  cancelled?: number;
  running?: number;
  wanted?: number;
}

interface MapResult {
  index?: number;
  item?: string;
  status: string;
  runId?: string;
  reply?: string;
  error?: string;
}

interface StoredFile {
  name: string;
  mediaType?: string;
  fileId: string;
  size?: string;
}

interface CommandOutput {
  runId: string;
  text?: string;
  first?: boolean;
}

interface RunFilter {
  live?: boolean;
  tree?: boolean;
  query?: string;
  status?: string;
  agentId?: string;
  key?: string;
  since?: string;
  until?: string;
}

interface UsageRow {
  day: string;
  key?: string;
  agentId?: string;
  model?: string;
  usage: Usage;
}

interface Job {
  jobId: string;
  name?: string;
  enabled?: boolean;
  agentId: string;
  schedule: string;
  message?: string;
  repliesTo?: string;
  nextTime?: string;
  next?: string[];
  history?: { dueTime: string; runId?: string; status: string; note?: string }[];
}

interface Prompt {
  model: string;
  contextWindow: string;
  parts?: PromptPart[];
  body?: string;
  summarises?: boolean;
}

interface PromptPart {
  kind: string;
  name: string;
  text?: string;
  bytes?: number;
}

/** From the dashboard's own call, which is not in the protos. */
interface MarkdownStep {
  open?: [tag: string, value: string];
  text?: string;
  close?: object;
}

type PageRequest = { pageSize: number; pageToken: string };
type PageEnd = { nextPageToken?: string };

/** Each call's request and response. */
interface Calls {
  Send: [
    { message: string; requestId: string; sessionKey?: string; agentId?: string; timeoutSeconds: number },
    { runId?: string; reply?: string; error?: string },
  ];
  GetRun: [{ runId: string; tree?: boolean }, { run: Run; descendants?: Run[] }];
  ListRuns: [PageRequest & RunFilter, PageEnd & { runs?: Run[]; descendants?: Run[] }];
  CancelRun: [{ runId: string }, object];
  SteerRun: [{ runId: string; message: string; requestId: string }, object];
  ResumeRun: [
    { runId: string; model?: string; fromStart?: boolean; requestId: string; timeoutSeconds: number },
    { runId: string },
  ];
  ListMapResults: [PageRequest & { runId: string; failed: boolean }, PageEnd & { results?: MapResult[] }];
  GetFile: [{ sessionKey: string; fileId: string }, { content?: string }];
  GetPrompt: [{ sessionKey: string }, Prompt];
  GetUsage: [{ days: number }, { rows?: UsageRow[] }];
  ListKeys: [object, { keys?: { name: string }[] }];
  ListJobs: [PageRequest, PageEnd & { jobs?: Job[] }];
  UpdateJob: [{ jobId: string; job: string }, object];
  RunJob: [{ jobId: string }, object];
  Markdown: [{ text: string }, MarkdownStep[]];
  GetSession: [{ sessionKey: string }, { session: Session }];
  ListSessions: [PageRequest & { agentId: string; includeArchived: boolean }, PageEnd & { sessions?: Session[] }];
  ListMessages: [
    { sessionKey: string; from?: number; pageSize: number },
    { messages?: Message[]; messageCount?: number },
  ];
  ListAgents: [object, { agents?: Agent[] }];
  ListRunners: [object, { runners?: Runner[]; queueDepth?: number }];
  ListApprovals: [object, { approvals?: Approval[] }];
  ResolveApproval: [{ approvalId: string; approve: boolean }, object];
  ListChannels: [object, { channels?: Channel[] }];
  ListDeliveries: [PageRequest, PageEnd & { deliveries?: Delivery[] }];
  RetryDelivery: [{ deliveryId: string }, object];
  ListPairings: [object, { pairings?: Pairing[] }];
  ApprovePairing: [{ code: string }, object];
  RevokePairing: [{ code: string }, object];
}
